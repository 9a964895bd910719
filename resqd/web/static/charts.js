// Draws each .chart from the samples of web/history.py.

const COLUMNS = { runs: 1, failures: 2, queued: 3 };
const LEFT = 44, RIGHT = 8, TOP = 10, BOTTOM = 24;
const SHORTEST = 60; // Seconds on the axis.
const GAP = 10; // Seconds without a sample that break a line.
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
let pointer = null;

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function clock(seconds) {
  return new Date(seconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });
}

// A round step of which four reach the peak.
function stepFor(peak) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak / 4, 1)));
  return unit * [1, 1.5, 2, 3, 5, 10].find((factor) => 4 * unit * factor >= peak);
}

function stretches(samples) {
  const found = [];
  samples.forEach((sample, i) => {
    if (!i || sample[0] - samples[i - 1][0] > GAP) found.push([]);
    found.at(-1).push(sample);
  });
  return found;
}

function draw(chart) {
  const samples = JSON.parse(chart.closest("[data-samples]").dataset.samples);
  const names = chart.dataset.series.split(" ");
  const { width, height, left } = chart.getBoundingClientRect();
  const end = samples.at(-1)?.[0] ?? Date.now() / 1000;
  const span = Math.max(SHORTEST, end - (samples[0]?.[0] ?? end));
  const step = stepFor(Math.max(0, ...names.flatMap((name) => samples.map((sample) => sample[COLUMNS[name]]))));
  const x = (at) => LEFT + (width - LEFT - RIGHT) * (1 - (end - at) / span);
  const y = (value) => TOP + (height - TOP - BOTTOM) * (1 - value / (4 * step));

  chart.replaceChildren();
  const svg = add(chart, "svg", { width, height });
  for (let i = 0; i <= 4; i++) {
    add(svg, "path", { class: "grid", d: `M${LEFT} ${Math.round(y(i * step)) + 0.5}H${width - RIGHT}` });
    add(svg, "text", { x: LEFT - 8, y: y(i * step) + 4, "text-anchor": "end" }, compact.format(i * step));
  }
  ["start", "middle", "end"].forEach((anchor, i) => {
    const at = end - span + (i * span) / 2;
    add(svg, "text", { x: x(at), y: height - 5, "text-anchor": anchor }, clock(at));
  });

  const isPointedAt = pointer && chart.contains(document.elementFromPoint(pointer.x, pointer.y));
  const distance = (sample) => Math.abs(x(sample[0]) + left - pointer.x);
  const marked = isPointedAt ? samples.toSorted((a, b) => distance(a) - distance(b))[0] : samples.at(-1);
  for (const name of names) {
    const series = add(svg, "g", { class: name });
    const fade = add(series, "linearGradient", { id: `fade-${name}`, x2: 0, y2: 1 });
    add(fade, "stop", { "stop-opacity": 0.3 });
    add(fade, "stop", { "stop-opacity": 0.02, offset: 1 });
    for (const stretch of stretches(samples)) {
      const line = `M${stretch.map((sample) => `${x(sample[0])} ${y(sample[COLUMNS[name]])}`).join("L")}`;
      add(series, "path", { d: `${line}V${y(0)}H${x(stretch[0][0])}z`, fill: `url(#fade-${name})` });
      add(series, "path", { class: "stroke", d: line });
    }
    if (marked) add(series, "circle", { cx: x(marked[0]), cy: y(marked[COLUMNS[name]]), r: 4 });
  }
  if (isPointedAt && marked) {
    const values = names.map((name) => `${marked[COLUMNS[name]].toLocaleString("en")} ${name}`);
    const isLeft = x(marked[0]) < width / 2;
    const place = { x: x(marked[0]) + (isLeft ? 8 : -8), y: TOP + 14, "text-anchor": isLeft ? "start" : "end" };
    add(svg, "path", { class: "cursor", d: `M${x(marked[0])} ${TOP}V${y(0)}` });
    add(svg, "text", { class: "reading", ...place }, [clock(marked[0]), ...values].join(" · "));
  }
}

export function drawCharts() {
  document.querySelectorAll(".chart").forEach(draw);
}

addEventListener("pointermove", (event) => {
  const wasOver = pointer;
  pointer = event.target.closest?.(".chart") ? { x: event.clientX, y: event.clientY } : null;
  if (pointer || wasOver) drawCharts();
});
