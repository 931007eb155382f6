// The mesh from `build_scene`, lit from beside the camera, with a clipping plane and its stress.
const VERTEX_SHADER = `
  varying vec3 surfacePoint;
  void main() {
    surfacePoint = position;
    gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.0);
  }`;
// The mesh is closed, so a back face is visible only where the clipping plane passes through metal.
// It is shaded as the point where its view ray meets the plane.
const FRAGMENT_SHADER = `
  uniform vec4 clipPlane;
  uniform bool isStressShown;
  uniform highp sampler3D stress;
  uniform vec3 stressOrigin, stressSize;
  varying vec3 surfacePoint;
  void main() {
    vec3 normal = normalize(cross(dFdx(surfacePoint), dFdy(surfacePoint)));
    float planeDistance = dot(surfacePoint, clipPlane.xyz) - clipPlane.w;
    if (planeDistance > 0.0) discard;
    vec3 shadedPoint = surfacePoint, ray = surfacePoint - cameraPosition;
    vec3 color = vec3(0.62, 0.69, 0.78);
    if (!gl_FrontFacing && dot(cameraPosition, clipPlane.xyz) > clipPlane.w) {
      shadedPoint -= ray * planeDistance / dot(ray, clipPlane.xyz);
      normal = clipPlane.xyz;
      color = vec3(0.95, 0.62, 0.27);
    }
    if (isStressShown) color = texture(stress, (shadedPoint - stressOrigin) / stressSize).rgb;
    float diffuse = max(dot(mat3(viewMatrix) * normal, normalize(vec3(-0.35, 0.55, 0.75))), 0.0);
    gl_FragColor = vec4(color * (isStressShown ? 0.6 + 0.5 * diffuse : 0.35 + 0.75 * diffuse), 1.0);
  }`;
const VIEW_DIRECTION = [0.48, -0.73, 0.48];
const FIELD_OF_VIEW_DEG = 28;
const OFFSCREEN_RENDER_DELAY_MS = 2500;

export default {
  template: `
    <div class="mesh-view" :aria-busy="isLoading">
      <div class="viewport" ref="viewport" role="img" aria-label="The mesh in 3D">
        <canvas ref="canvas" v-show="!errorMessage"></canvas>
        <div class="muted" v-if="errorMessage">{{ errorMessage }}</div>
      </div>
      <div class="stress-scale" v-if="scene?.stress && isStressShown">
        {{ scene.stress.title }}
        <i :style="{ background: 'linear-gradient(to right,' + scene.stress.colours + ')' }"></i>
        <div><span v-for="level in scene.stress.levels">{{ level }}</span></div>
      </div>
      <div class="clip-controls">
        <label>Cut away <input type="range" min="0" max="95" v-model.number="clipPct"></label>
        <label v-for="(name, i) in ['x', 'y', 'z']"><input type="radio" :name="'clip-axis-' + $.uid" :value="i" v-model="axis">{{ name }}</label>
        <label v-if="scene?.stress"><input type="checkbox" v-model="isStressShown">Stress</label>
      </div>
    </div>`,
  props: { scene: Object },
  data: () => ({ isLoading: false, errorMessage: "", clipPct: 0, axis: 1, isStressShown: true }),
  watch: { "scene.src": "loadScene", clipPct: "requestRender", axis: "requestRender", isStressShown: "requestRender" },
  mounted() {
    // A wheel event without Ctrl scrolls the page.
    this.$el.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), true);
    if (this.scene) this.loadScene();
  },
  unmounted() {
    this.observers?.forEach((observer) => observer.disconnect());
    this.renderer?.dispose();
  },
  methods: {
    async loadScene() {
      const scene = this.scene;
      const isCurrent = () => scene.src === this.scene.src;
      this.isLoading = true;
      try {
        // three.js is large, so it loads only once the candidates are shown.
        const [three, response] = await Promise.all([import("nicegui-scene"), fetch(scene.src)]);
        if (!response.ok) throw new Error(await response.text());
        const bytes = await response.arrayBuffer();
        if (!isCurrent()) return;
        if (!this.mesh) this.createRenderer(three);
        this.setGeometry(three.THREE, scene, bytes);
        this.errorMessage = "";
        this.requestRender();
        // An offscreen render is delayed, since a slow GPU would block the rest of the page.
        clearTimeout(this.timer);
        this.timer = setTimeout(() => this.isRendered || this.renderFrame(), OFFSCREEN_RENDER_DELAY_MS);
      } catch (error) {
        if (isCurrent()) this.errorMessage = `No 3D view. ${error.message}`;
      }
      if (isCurrent()) this.isLoading = false;
    },
    createRenderer({ THREE, OrbitControls }) {
      const canvas = this.$refs.canvas;
      this.renderer = new THREE.WebGLRenderer({ canvas, alpha: true });
      // Supersampling smooths the edges. Multisampling would let back faces show along them.
      this.renderer.setPixelRatio(2);
      this.camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW_DEG);
      this.camera.up.set(0, 0, 1);
      this.camera.position.set(...VIEW_DIRECTION);
      const names = ["clipPlane", "isStressShown", "stress", "stressOrigin", "stressSize"];
      const material = new THREE.ShaderMaterial({
        vertexShader: VERTEX_SHADER,
        fragmentShader: FRAGMENT_SHADER,
        side: THREE.DoubleSide,
        uniforms: Object.fromEntries(names.map((name) => [name, { value: null }])),
      });
      this.mesh = new THREE.Mesh(new THREE.BufferGeometry(), material);
      this.controls = new OrbitControls(this.camera, canvas);
      this.controls.enablePan = false;
      this.controls.addEventListener("change", this.requestRender);
      canvas.style.touchAction = "pan-y"; // so that a phone can scroll past it
      const visibilityObserver = new IntersectionObserver((entries) => {
        this.isInView = entries.at(-1).isIntersecting;
        if (!this.isRendered) this.requestRender();
      });
      this.observers = [new ResizeObserver(this.requestRender), visibilityObserver];
      this.observers.forEach((observer) => observer.observe(this.$refs.viewport));
    },
    setGeometry(THREE, { vertices, triangles, stress }, bytes) {
      const geometry = new THREE.BufferGeometry();
      const indices = new Uint32Array(bytes, 12 * vertices, 3 * triangles);
      geometry.setAttribute("position", new THREE.BufferAttribute(new Float32Array(bytes, 0, 3 * vertices), 3));
      geometry.setIndex(new THREE.BufferAttribute(indices, 1));
      geometry.computeBoundingBox();
      geometry.computeBoundingSphere();
      this.mesh.geometry.dispose();
      this.mesh.geometry = geometry;

      const uniforms = this.mesh.material.uniforms;
      const voxels = stress ? new Uint8Array(bytes, 12 * (vertices + triangles)) : new Uint8Array(4);
      const texture = new THREE.Data3DTexture(voxels, ...(stress?.shape ?? [1, 1, 1]));
      Object.assign(texture, { minFilter: THREE.LinearFilter, magFilter: THREE.LinearFilter, needsUpdate: true });
      uniforms.stress.value?.dispose();
      uniforms.stress.value = texture;
      const [minCorner, maxCorner] = stress?.bounds ?? [[0, 0, 0], [1, 1, 1]];
      uniforms.stressOrigin.value = [...minCorner];
      uniforms.stressSize.value = maxCorner.map((max, i) => max - minCorner[i]);

      const { center, radius } = geometry.boundingSphere;
      const { camera, controls } = this;
      const distance = radius / Math.tan((FIELD_OF_VIEW_DEG * Math.PI) / 360);
      camera.position.sub(controls.target).setLength(distance).add(center);
      Object.assign(camera, { near: radius / 20, far: 20 * radius });
      Object.assign(controls, { minDistance: 1.2 * radius, maxDistance: 2 * distance });
      controls.target.copy(center);
      controls.update();
    },
    requestRender() {
      this.isRendered = false;
      cancelAnimationFrame(this.frame);
      if (this.isInView) this.frame = requestAnimationFrame(this.renderFrame);
    },
    renderFrame() {
      const { clientWidth: width, clientHeight: height } = this.$refs.viewport ?? {};
      if (!width) return;
      // The plane clips from the side that initially faces the camera.
      const sign = Math.sign(VIEW_DIRECTION[this.axis]);
      const { min, max } = this.mesh.geometry.boundingBox;
      const depths = [min, max].map((corner) => sign * corner.getComponent(this.axis));
      const [far, near] = depths.sort((a, b) => a - b);
      const normal = [0, 1, 2].map((i) => (i === this.axis ? sign : 0));
      const { clipPlane, isStressShown } = this.mesh.material.uniforms;
      clipPlane.value = [...normal, this.clipPct ? near - ((near - far) * this.clipPct) / 100 : 1e9];
      isStressShown.value = Boolean(this.scene.stress && this.isStressShown);
      this.renderer.setSize(width, height, false);
      Object.assign(this.camera, { aspect: width / height, zoom: Math.min(width / height, 1) });
      this.camera.updateProjectionMatrix();
      this.renderer.render(this.mesh, this.camera);
      this.isRendered = true;
    },
  },
};
