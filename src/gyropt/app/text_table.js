// A table of text. If `selectedIndex` is given, a click or the arrow keys select a row.
export default {
  template: `
    <div class="text-table">
      <table :class="{ selectable: isSelectable }">
        <thead>
          <tr><th v-for="(name, j) in header" :class="getColumnClasses(j)" scope="col">{{ name }}</th></tr>
        </thead>
        <tbody>
          <tr v-for="(row, i) in rows" :class="{ selected: i === selectedIndex }" @click="selectRow(i)">
            <td v-for="(cell, j) in row" :class="getColumnClasses(j)" :data-header="header[j]">
              <input v-if="!j && isSelectable" type="radio" :name="radioGroup"
                :checked="i === selectedIndex" :aria-label="'Candidate ' + cell"
              ><span>{{ splitInterval(cell)[0] }}</span> <small v-if="splitInterval(cell)[1]">{{ splitInterval(cell)[1] }}</small>
            </td>
          </tr>
        </tbody>
      </table>
    </div>`,
  props: { header: Array, rows: Array, optionalColumns: Array, selectedIndex: Number },
  emits: ["select"],
  computed: {
    isSelectable() {
      return this.selectedIndex !== undefined;
    },
    radioGroup() {
      return `text-table-${this.$.uid}`;
    },
    isTextColumn() {
      return this.header.map((_, j) => this.rows.some((row) => /^(?!over \d)\p{L}/u.test(row[j])));
    },
  },
  methods: {
    getColumnClasses(j) {
      return { optional: this.optionalColumns.includes(j), text: this.isTextColumn[j] || !j };
    },
    // Returns [median, interval], so that the interval goes on a second line, or else [cell].
    splitInterval: (cell) => cell.match(/^(\S+) (\(\S+ to \S+\))$/)?.slice(1) ?? [cell],
    selectRow(i) {
      if (this.isSelectable) this.$emit("select", i);
    },
  },
};
