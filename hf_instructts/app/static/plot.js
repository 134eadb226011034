// Draws what drawing.py sends, with Plotly.

const COLOURS = ["#1971c2", "#d9480f", "#2f9e44", "#9c36b5", "#f08c00", "#0c8599", "#c2255c", "#5c940d"];
const GRID = "rgba(128, 128, 128, 0.2)";
const CONFIG = { displayModeBar: false, responsive: true, doubleClick: false, showTips: false, showAxisDragHandles: false };
const PART_HEIGHT = 84;
const BANDS = {
  shaded: { fillcolor: "rgba(250, 176, 5, 0.28)", line: { color: "rgba(250, 176, 5, 0.6)", width: 1 } },
  framed: { line: { color: "#868e96", width: 1.5, dash: "dot" } },
};

// Plotly reads some HTML in its texts.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const place = (x) => (typeof x === "number" ? `step ${x}` : x);

function lineTrace({ name, x, y }, color) {
  const isAlone = (at) => y[at - 1] == null && y[at + 1] == null; // between gaps, where no line would show it
  const size = y.map((value, at) => (value != null && isAlone(at) ? 4 : 0));
  const label = plain(name);
  return {
    name: label,
    x,
    y,
    mode: size.some(Boolean) ? "lines+markers" : "lines",
    line: { color, width: 1.3, simplify: false },
    marker: { color, size, line: { width: 0 }, opacity: 1 },
    hoverinfo: "text",
    hovertext: y.map((value, at) => `${place(x[at])}<br>${label}: ${Number(value?.toPrecision(12))}`),
  };
}

function markTrace({ name, firsts, lasts, texts }, color) {
  const stretch = (at) => place(firsts[at]) + (lasts[at] === firsts[at] ? "" : ` to ${place(lasts[at])}`);
  const x = firsts.flatMap((first, at) => [first, lasts[at], null]);
  return {
    name: plain(name),
    x,
    y: x.map((one) => (one === null ? null : 0)),
    yaxis: "y2",
    mode: "lines+markers",
    cliponaxis: false,
    line: { color, width: 8 },
    marker: { color, size: 8, symbol: "square" },
    hoverinfo: "text",
    hovertext: texts.flatMap((text, at) => Array(3).fill(`${stretch(at)}<br>${plain(text)}`)),
  };
}

function bandShape({ style, ends: [x0, x1], text }) {
  const label = { text: plain(text), textposition: "top center" };
  return { type: "rect", layer: "below", x0, x1, yref: "y domain", y0: 0, y1: 1, label, ...BANDS[style] };
}

function extremes(lines) {
  const values = lines.flatMap((line) => line.y).filter((value) => value != null);
  return values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
}

/** A tick format that writes everyday numbers in full, as 7,420. */
function plainOrShort(ticks) {
  return ticks.every((tick) => Math.abs(tick) < 1e7 && Math.abs(tick) > 1e-4) ? ",.3~r" : ".3~g";
}

function valueAxis(lines) {
  const [low, high] = extremes(lines);
  const margin = 0.04 * (high - low || Math.abs(high)) || 1;
  const range = [low - margin, high + margin];
  return { range, fixedrange: true, automargin: true, zeroline: false, gridcolor: GRID, exponentformat: "e", minexponent: 7 };
}

function layout(element, plot, height) {
  const { color, fontFamily } = getComputedStyle(element);
  const type = plot.isDated ? "date" : "linear";
  element.style.height = `${height}px`;
  return {
    height,
    margin: { l: 56, r: 12, t: 8, b: 36 },
    font: { color, family: fontFamily },
    paper_bgcolor: "rgba(0, 0, 0, 0)",
    plot_bgcolor: "rgba(0, 0, 0, 0)",
    xaxis: { type, range: [...plot.range], gridcolor: GRID, zeroline: false, exponentformat: "none" },
  };
}

/** Lines over one axis, with marked stretches in a strip above. `onZoom` gets `{low, high}`, or nothing for all. */
export async function drawPlot(element, plot, onZoom, colours = {}) {
  const colour = (name, at) => colours[name] ?? COLOURS[at % COLOURS.length];
  const traces = [
    ...plot.lines.map((line, at) => lineTrace(line, colour(line.name, at))),
    ...plot.marks.map((marks, at) => markTrace(marks, colour(marks.name, plot.lines.length + at))),
  ];
  const isNew = !element.data;
  const axes = {
    yaxis: { ...valueAxis(plot.lines), domain: [0, 0.94] },
    yaxis2: { domain: [0.95, 1], range: [-1, 1], visible: false, fixedrange: true },
  };
  const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom" };
  const shapes = plot.bands.map(bandShape);
  await Plotly.react(element, traces, { ...layout(element, plot, 380), ...axes, shapes, showlegend: true, legend }, CONFIG);
  if (!isNew) return;
  element.on("plotly_doubleclick", () => onZoom({}));
  element.on("plotly_relayout", ({ "xaxis.range[0]": low, "xaxis.range[1]": high }) => {
    if (low !== undefined) onZoom({ low, high });
  });
}

/** Each line in a panel of its own. */
export function drawPanels(element, plot) {
  const count = plot.lines.length;
  element.hidden = !count;
  if (!count) return;
  const panels = { ...layout(element, plot, PART_HEIGHT * count + 44), showlegend: false, annotations: [] };
  Object.assign(panels.xaxis, { fixedrange: true, anchor: "free", position: 0 });
  const traces = plot.lines.map((line, at) => {
    const [top, suffix] = [1 - at / count, at ? at + 1 : ""];
    const domain = [Math.max(top - 1 / count, 0), top - 0.28 / count];
    panels[`yaxis${suffix}`] = { ...valueAxis([line]), domain, tickvals: extremes([line]), tickformat: plainOrShort(extremes([line])) };
    const corner = { xref: "paper", yref: "paper", x: 0.01, y: top, xanchor: "left", yanchor: "top" };
    panels.annotations.push({ ...corner, text: plain(line.name), showarrow: false });
    return { ...lineTrace(line, COLOURS[0]), yaxis: `y${suffix}` };
  });
  return Plotly.react(element, traces, panels, CONFIG);
}
