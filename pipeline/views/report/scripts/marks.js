// A run's colour, marker and dashes, from pipeline/views/charts/style.py.

const MARKERS = {
  o: "M-4.2 0a4.2 4.2 0 1 0 8.4 0a4.2 4.2 0 1 0-8.4 0",
  s: "M-3.8-3.8h7.6v7.6h-7.6z",
  "^": "M0-5L5 4H-5z",
  D: "M0-5.2L5.2 0 0 5.2-5.2 0z",
  v: "M0 5L5-4H-5z",
  P: "M-1.7-5h3.4v3.3H5v3.4H1.7V5h-3.4V1.7H-5v-3.4h3.3z",
  X: "M0-2.3L2.5-4.8 4.8-2.5 2.3 0 4.8 2.5 2.5 4.8 0 2.3-2.5 4.8-4.8 2.5-2.3 0-4.8-2.5-2.5-4.8z",
};

// A baseline's line has dashes and no marker. Where there is no line, a shape stands in for the dashes.
const dashings = [...new Set(runs.map((run) => String(run.style.dashes)).filter(Boolean))];
const shapeOf = (style) => style.marker || "Dsv^"[dashings.indexOf(String(style.dashes))] || "s";

const inked = (style, ...names) => ({ class: classes("ink", ...names), style: `--colour: ${style.colour}` });
const dashesOf = (style) => style.dashes.map((length) => length * 1.4).join(" ") || null;

const marker = (style, x, y, hollow) =>
  svg("path", {
    class: classes("mark", hollow && "hollow"),
    d: MARKERS[shapeOf(style)],
    transform: `translate(${x} ${y})`,
  });

function swatch(style, shape = "lines") {
  const line = shape === "lines";
  return svg(
    "svg",
    { ...inked(style, "swatch"), width: line ? 26 : 14, height: 14, "aria-hidden": true },
    line && svg("path", { class: "line", d: "M0 7h26", "stroke-dasharray": dashesOf(style) }),
    shape === "bars"
      ? svg("rect", { x: 1, y: 1, width: 12, height: 12, rx: 2, fill: style.colour })
      : (style.marker || !line) && marker(style, line ? 13 : 7, 7),
  );
}

const runName = (run) => html("span", { class: "run" }, swatch(run.style), html("bdi", {}, run.name));
