// A power-speed map from `build_map_drawing`. Its coordinates run from 0 to 1, with y upwards.
const WIDTH = 400;
const HEIGHT = 290;
const KEY_STEP = 0.02;
const KEY_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const HATCHES = ["M0 8L8 0M-1 1L1-1M7 9L9 7", "M0 0L8 8M-1 7L1 9M7-1L9 1", "M3 4h2M4 3v2"];
const STAR = "M0-10L2.4-3.2 9.5-3.1 3.8 1.2 5.9 8.1 0 4-5.9 8.1-3.8 1.2-9.5-3.1-2.4-3.2Z";
const clampToUnit = (value) => Math.min(Math.max(value, 0), 1);

export default {
  template: `
    <div class="map-view">
      <template v-if="drawing">
        <div class="title">{{ currentLayer.title }}</div>
        <div class="y-label">Laser power, W</div>
        <div class="y-ticks"><span v-for="[position, text] in drawing.power" :style="{ bottom: 100 * position + '%' }">{{ text }}</span></div>
        <svg class="plot" viewBox="0 0 ${WIDTH} ${HEIGHT}" tabindex="0" role="application"
          aria-label="Power–speed map. The arrow keys move the point." @click="handleClick" @keydown="handleKey">
          <defs>
            <pattern v-for="(d, i) in hatches" :id="'hatch' + i" width="8" height="8" patternUnits="userSpaceOnUse">
              <path :d="d" stroke="#1f2933" stroke-width="0.7" opacity="0.7" />
            </pattern>
          </defs>
          <g fill-rule="evenodd">
            <path v-for="band in currentLayer.bands" :d="toPath(band.rings)" :fill="band.colour" :stroke="band.colour" stroke-width="0.5" />
            <path :d="toPath(drawing.extrapolated)" class="extrapolated" />
            <path v-for="(rings, _, i) in drawing.failing" :d="toPath(rings)" :fill="'url(#hatch' + i + ')'" class="failing" />
          </g>
          <circle v-for="test in drawing.tests" :transform="toTransform(test)" r="2.6" class="tested" />
          <path d="${STAR}" :transform="toTransform(drawing.candidate)" class="star" />
          <g v-if="point" :transform="toTransform(point)" fill="none">
            <circle r="7" stroke="white" stroke-width="4.5" /><circle r="7" stroke="#1f2933" stroke-width="2" />
          </g>
        </svg>
        <div class="color-bar"><i v-for="band in currentLayer.bands" :style="{ background: band.colour }"></i></div>
        <div class="y-ticks levels"><span v-for="[position, text] in currentLayer.levels" :style="{ bottom: 100 * position + '%' }">{{ text }}</span></div>
        <div class="x-ticks"><span v-for="[position, text] in drawing.speed" :style="{ left: 100 * position + '%' }">{{ text }}</span></div>
        <div class="x-label">Scan speed, mm/s</div>
        <div class="legend">
          <span><svg viewBox="-10 -10 20 20"><path d="${STAR}" class="star" /></svg>candidate</span>
          <span><svg viewBox="-8 -8 16 16"><circle r="3" class="tested" /></svg>tested</span>
          <span><svg viewBox="0 0 16 16"><path d="M1 1H15V15H1Z" class="extrapolated" /></svg>extrapolated (pale)</span>
          <template v-for="(rings, check, i) in drawing.failing">
            <span v-if="rings.length"><svg viewBox="0 0 16 16"><path d="M0 0H16V16H0Z" :fill="'url(#hatch' + i + ')'" class="failing" /></svg>{{ check }}</span>
          </template>
        </div>
      </template>
    </div>`,
  props: { json: String, layer: String, version: Number },
  emits: ["point"],
  data: () => ({ point: null, hatches: HATCHES }),
  computed: {
    drawing() {
      return this.json && JSON.parse(this.json);
    },
    currentLayer() {
      return this.drawing.layers[this.layer] ?? this.drawing.layers.modulus;
    },
  },
  watch: {
    version() {
      this.point = null;
    },
  },
  methods: {
    toPixel: ([x, y]) => `${(x * WIDTH).toFixed(1)} ${((1 - y) * HEIGHT).toFixed(1)}`,
    toTransform(point) {
      return `translate(${this.toPixel(point)})`;
    },
    toPath(rings) {
      return rings.map((ring) => `M${ring.map(this.toPixel).join("L")}Z`).join("");
    },
    handleClick(event) {
      const box = event.currentTarget.getBoundingClientRect();
      this.selectPoint((event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height);
    },
    handleKey(event) {
      if (!(event.key in KEY_DIRECTIONS)) return;
      event.preventDefault();
      const [x, y] = this.point ?? this.drawing.candidate;
      const [dx, dy] = KEY_DIRECTIONS[event.key].map((n) => n * KEY_STEP * (event.shiftKey ? 5 : 1));
      this.selectPoint(x + dx, y + dy);
    },
    selectPoint(x, y) {
      this.point = [clampToUnit(x), clampToUnit(y)];
      this.$emit("point", ...this.point);
    },
  },
};
