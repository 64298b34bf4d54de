// Line charts as SVG.

export const COLOURS = ["#3182ce", "#dd6b20", "#38a169", "#d53f8c", "#805ad5", "#b7791f", "#00a3c4", "#718096"];
const WIDTH = 400, HEIGHT = 130, LEFT = 42, RIGHT = 6, TOP = 8, BOTTOM = 20;
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return Math.ceil(value / unit) * unit;
}

// Each line has a value for each label, and they are spaced evenly.
export function lineChart(title, labels, lines) {
  const top = roundedUp(Math.max(0, ...lines.flat()) || 1);
  const x = (at) => LEFT + ((WIDTH - LEFT - RIGHT) * at) / Math.max(labels.length - 1, 1);
  const y = (value) => HEIGHT - BOTTOM - ((HEIGHT - BOTTOM - TOP) * value) / top;
  const chart = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title });
  for (const value of [0, top / 2, top]) {
    chart.append(
      shape("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
      shape("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, compact.format(value)),
    );
  }
  const last = labels.length - 1;
  const anchors = new Map([[last >> 1, "middle"], [last, "end"], [0, "start"]]);
  for (const [at, anchor] of anchors) {
    chart.append(shape("text", { x: x(at), y: HEIGHT - 4, "text-anchor": anchor }, labels[at] ?? ""));
  }
  lines.forEach((values, place) => {
    const points = values.map((value, at) => `${x(at)},${y(value)}`).join(" ");
    chart.append(shape("polyline", { points, stroke: COLOURS[place] }));
  });
  return chart;
}
