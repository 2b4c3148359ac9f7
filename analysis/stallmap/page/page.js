// Only the browser knows the font and the width, so the labels are fitted here.
(async () => {
  const config = {
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
  };
  // In pixels.
  const LINE = 17, GAP = 10, TITLE = 30, LEAST_WIDTH = 460, BESIDE_ROW_LABELS = 380, BESIDE_LEGEND = 340;
  const MOST_NOTE_ROWS = 8;
  const ruler = document.createElement("canvas").getContext("2d");

  function widthOf(markup, font) {
    ruler.font = `${markup.includes("<b>") ? "bold " : ""}${font.size}px ${font.family}`;
    return ruler.measureText(new DOMParser().parseFromString(markup, "text/html").body.textContent).width;
  }

  // An axis lists its ticks with those that matter most first.
  function ticksOf(axis, font) {
    return (axis.tickvals ?? []).map((value, at) => {
      const text = axis.ticktext?.[at] ?? String(value);
      return { value, text, width: widthOf(text, font) };
    });
  }

  const widest = (labels) => Math.ceil(Math.max(0, ...labels.map((label) => label.width)));
  const touch = (one, other) => Math.abs(one.middle - other.middle) < (one.room + other.room) / 2;
  const boxOf = (chart, selector) => chart.querySelector(selector)?.getBoundingClientRect();

  function thinned(ticks, axis, roomOf) {
    const kept = [];
    for (const tick of ticks) {
      const placed = { ...tick, middle: axis.c2p(tick.value), room: roomOf(tick) };
      if (!kept.some((other) => touch(placed, other))) kept.push(placed);
    }
    return kept;
  }

  function listing(axis, ticks) {
    return {
      [`${axis}.tickvals`]: ticks.map((tick) => tick.value),
      [`${axis}.ticktext`]: ticks.map((tick) => tick.text),
    };
  }

  // A chart takes a whole row if half is too little, and scrolls if that is too.
  function makeRoom(chart, { data, layout }, rows) {
    const widestOf = (texts) => Math.max(0, ...texts.map((text) => widthOf(text, layout.font)));
    const legend = data.map((trace) => trace.name ?? "");
    const barTexts = data.flatMap((trace) => (trace.textposition === "outside" ? trace.text : []));
    const least = Math.max(
      LEAST_WIDTH,
      widthOf(layout.title.text, { ...layout.font, ...layout.title.font }) + 3 * GAP,
      widest(rows) + widestOf(barTexts) + BESIDE_ROW_LABELS,
      layout.legend.orientation === "v" ? widestOf(legend) + BESIDE_LEGEND : 0,
    );
    chart.style.minWidth = chart.style.gridColumn = "";
    if (chart.clientWidth < least) chart.style.gridColumn = "1 / -1";
    chart.style.minWidth = `${Math.ceil(least)}px`;
  }

  // Names stand upright unless all of them fit lying. Numbers always lie, and are thinned out.
  function fitColumns(chart, ticks, areNames) {
    const axis = chart._fullLayout.xaxis;
    const lying = thinned(ticks, axis, (tick) => tick.width + GAP);
    const isInside = ({ middle, width }) =>
      axis._offset + middle - width / 2 >= 0 && axis._offset + middle + width / 2 <= chart.clientWidth;
    const upright = areNames && (lying.length < ticks.length || !lying.every(isInside));
    const kept = upright ? thinned(ticks, axis, () => LINE) : lying;
    return {
      changes: {
        ...listing("xaxis", kept),
        "xaxis.tickangle": upright ? -90 : 0,
        "xaxis.showticklabels": true,
      },
      height: upright ? Math.max(widest(kept) - LINE, 0) : 0,
    };
  }

  // Each note above the plot takes the lowest row that has room for it.
  function stackNotes(chart, notes, font) {
    const axis = chart._fullLayout.xaxis;
    const rows = [];
    const placed = [];
    for (const note of notes) {
      const room = widthOf(note.text, font) + GAP;
      const wanted = axis._offset + axis.c2p(note.x);
      const own = { room, middle: Math.min(Math.max(wanted, room / 2), chart.clientWidth - room / 2) };
      let row = rows.findIndex((others) => !others.some((other) => touch(own, other)));
      if (row < 0 && rows.length === MOST_NOTE_ROWS) continue;
      if (row < 0) row = rows.push([]) - 1;
      rows[row].push(own);
      placed.push({ ...note, xshift: own.middle - wanted, yshift: row * LINE });
    }
    return { placed, height: rows.length * LINE };
  }

  // A bar moves when the margin does, so this may take several rounds.
  async function fitBarTexts(chart) {
    for (let round = 0; round < 6; round++) {
      const ends = [...chart.querySelectorAll(".bartext")].map((text) => text.getBoundingClientRect().right);
      const over = Math.max(0, ...ends) - chart.getBoundingClientRect().right;
      if (over <= 0) return;
      await Plotly.relayout(chart, { "margin.r": chart.layout.margin.r + 1.3 * over + GAP });
    }
  }

  async function draw(chart, source) {
    const figure = JSON.parse(source);
    const layout = figure.layout;
    const { font, height, margin: { t: top } } = layout;
    const [columns, rows] = [ticksOf(layout.xaxis, font), ticksOf(layout.yaxis, font)];
    const notes = (layout.annotations ?? []).filter((note) => note.yref === "paper");
    const annotations = (layout.annotations ?? []).filter((note) => !notes.includes(note));
    makeRoom(chart, figure, rows);
    chart.style.height = `${height}px`;
    if (columns.length) layout.xaxis.showticklabels = false;
    await Plotly.newPlot(chart, figure.data, { ...layout, annotations, width: chart.clientWidth }, config);
    await fitBarTexts(chart);

    const below = columns.length ? fitColumns(chart, columns, layout.xaxis.tickangle === -90) : { height: 0 };
    const above = stackNotes(chart, notes, font);
    const legend = layout.legend.orientation === "h" ? boxOf(chart, ".legend")?.height ?? 0 : 0;
    const fittedTop = Math.max(top, Math.ceil((layout.title.text ? TITLE : 0) + legend + above.height + 6));
    if (columns.length || notes.length || fittedTop > top) {
      const fitted = height + below.height + fittedTop - top;
      chart.style.height = `${fitted}px`;
      await Plotly.relayout(chart, {
        ...below.changes,
        annotations: [...annotations, ...above.placed],
        "margin.t": fittedTop,
        height: fitted,
      });
    }
    const kept = thinned(rows, chart._fullLayout.yaxis, () => LINE - 1);
    if (kept.length < rows.length) await Plotly.relayout(chart, listing("yaxis", kept));
  }

  let opened = [];
  addEventListener("beforeprint", () => {
    opened = [...document.querySelectorAll("details:not([open])")];
    for (const each of opened) each.open = true;
  });
  addEventListener("afterprint", () => {
    for (const each of opened) each.open = false;
  });

  const charts = [...document.querySelectorAll(".chart")].map((element) => ({
    element,
    source: element.firstElementChild.textContent,
    pageWidth: null,
  }));
  async function drawAll() {
    delete document.body.dataset.drawn;
    for (let chart; (chart = charts.find((each) => each.pageWidth !== document.body.clientWidth)); ) {
      chart.pageWidth = document.body.clientWidth;
      await draw(chart.element, chart.source);
      // So that the top of the page shows while the rest is drawn.
      await new Promise((resolve) => setTimeout(resolve));
    }
    document.body.dataset.drawn = "yes";
  }
  addEventListener("resize", () => document.body.dataset.drawn && drawAll());
  await drawAll();
})();
