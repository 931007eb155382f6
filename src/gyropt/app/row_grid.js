// The user's rows, as editable cells. Enter or blur saves a cell's draft, and Escape discards it.
export default {
  template: `
    <div class="row-grid">
      <table>
        <thead>
          <tr>
            <th scope="col">status</th>
            <th v-for="column in columns" :class="{ number: column.isNumber }" scope="col">{{ column.header }}</th>
            <td></td>
          </tr>
        </thead>
        <tbody v-for="row in rows" :key="row.index" :class="{ unused: row.statusName !== 'tested' }" :data-status="row.statusName">
          <tr>
            <td><span class="badge">{{ row.status }}</span></td>
            <td v-for="column in columns" :key="column.name" :class="{ number: column.isNumber }">
              <input :value="getText(row, column)" :size="Math.min(Math.max(getText(row, column).length, 3), 24)"
                :readonly="!row.isEditable" :aria-invalid="row.invalidColumns.includes(column.name)" autocomplete="off"
                :aria-label="row.name + ' ' + column.header.replace(/\\n.*/, '')"
                @input="setDraft(row, column, $event.target.value)" @blur="sendDraft(row, column)"
                @keydown.enter="sendDraft(row, column)" @keydown.esc="delete drafts[getKey(row, column)]">
            </td>
            <td>
              <button v-if="row.isEditable" class="remove" :aria-label="'Remove ' + row.name" title="Remove"
                @click="$emit('remove', version, row.index)"><q-icon name="delete_outline" /></button>
            </td>
          </tr>
          <tr v-if="row.message" class="row-message">
            <td :colspan="columns.length + 2">
              <div>{{ row.message }} <button v-if="row.isConfirmable" @click="$emit('confirm', version, row.index)">It is right: learn from it</button></div>
            </td>
          </tr>
        </tbody>
      </table>
    </div>`,
  props: { columns: Array, rows: Array, version: Number, responseCount: Number },
  emits: ["edit", "confirm", "remove"],
  data: () => ({ drafts: {} }),
  watch: {
    // The server has responded, so its values replace the drafts that were sent.
    responseCount() {
      for (const [key, draft] of Object.entries(this.drafts)) if (draft.isSent) delete this.drafts[key];
    },
  },
  methods: {
    getKey: (row, column) => `${row.index} ${column.name}`,
    getText(row, column) {
      return this.drafts[this.getKey(row, column)]?.text ?? row.cells[column.name];
    },
    setDraft(row, column, text) {
      const key = this.getKey(row, column);
      this.drafts[key] = { text, version: this.drafts[key]?.version ?? this.version };
    },
    sendDraft(row, column) {
      const draft = this.drafts[this.getKey(row, column)];
      if (!draft || draft.isSent) return;
      draft.isSent = true;
      this.$emit("edit", draft.version, row.index, column.name, draft.text);
    },
  },
};
