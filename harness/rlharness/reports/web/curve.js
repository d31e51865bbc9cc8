// A linear scale over `values`, widened to round ticks.
function scale(values, from, to, wanted, leastStep = 0) {
  const least = values.reduce((a, b) => Math.min(a, b));
  const most = values.reduce((a, b) => Math.max(a, b));
  const rough = Math.max(leastStep, (most - least || Math.abs(most) || 1) / wanted);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(least / step);
  const steps = Math.max(1, Math.ceil(most / step) - first);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, index) => (first + index) * step),
    at: (value) => from + ((value / step - first) / steps) * (to - from),
  };
}

const finitePoints = (run) => run.curve.filter(([, value]) => value !== null);

// The axes of a chart of these values, and a function that draws them with what goes on top.
function axes(xs, ys, width, title) {
  const [height, left, right, top, bottom] = [230, 48, width - 22, 16, 190];
  const x = scale(xs, left, right, width < 500 ? 4 : 7, 1);
  const y = scale(ys, bottom, top, 5);
  const level = (value, kind) =>
    svg("line", { class: kind, x1: left, x2: right, y1: y.at(value), y2: y.at(value) });
  const draw = (summary, ...marks) =>
    svg(
      "svg",
      { class: "curve", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": summary },
      y.ticks.map((t) => [level(t, ""), label(tick(t), { x: left - 8, y: y.at(t) + 4 }, "end")]),
      x.ticks.map((t) => label(tick(t), { x: x.at(t), y: bottom + 18 }, "middle")),
      label(title, { x: (left + right) / 2, y: height - 4 }, "middle"),
      marks,
    );
  return { x, y, left, right, level, draw };
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const tick = (value) => (Math.abs(value) < 1e4 ? number(value) : compact.format(value));
const label = (text, at, anchor) => svg("text", { ...at, "text-anchor": anchor }, text);

const hasCurve = (run) => finitePoints(run).some(([updates]) => updates > 0);
const isMetric = (run) => Boolean(run.metric) || run.proof === "metric";

// The numbers that a run was held to, each with its name.
function bounds({ metric, threshold, proof }) {
  const named = (name, value, after = "") => value != null && { value, text: `${name} ${number(value)}${after}` };
  if (!metric) return [named(proof === "metric" ? "bound" : "threshold", threshold)].filter(Boolean);
  return [
    named("expected", metric.expected, metric.tolerance ? ` ± ${number(metric.tolerance)}` : ""),
    named("at least", metric.at_least),
    named("at most", metric.at_most),
  ].filter(Boolean);
}

// One run's returns against its threshold, over the fainter curves of the cell's other runs.
function curve(run, others, width) {
  const axis = run.metric?.axis ?? (isMetric(run) ? "reading" : "updates");
  const first = axis === "reading" ? 1 : 0; // a command's readings are counted from one
  const pointsOf = (one) => finitePoints(one).map(([at, value]) => [at + first, value]);
  const own = pointsOf(run);
  const points = [own, ...others.map(pointsOf)].flat();
  const ys = [...points.map(([, value]) => value), ...bounds(run).map(({ value }) => value)];
  const [low, high] = [Math.min(...ys), Math.max(...ys)];
  // A best score that is far above the curve would flatten it.
  const best = run.best != null && run.best - low <= 2 * (high - low) ? [run.best] : [];
  const xs = [first, ...points.map(([at]) => at)];
  const { x, y, left, right, level, draw } = axes(xs, [...ys, ...best], width, axis);
  const line = (path, kind) =>
    svg("polyline", { class: kind, points: path.map(([u, r]) => [x.at(u), y.at(r)]).join(" ") });
  return draw(
    `From ${number(own[0][1])} to ${number(own.at(-1)[1])}`,
    others.map((other) => line(pointsOf(other), `other ${other.status}`)),
    line(own, `own ${run.status}`),
    (own.length > 60 ? [] : own).map(([at, value]) =>
      svg(
        "circle",
        { cx: x.at(at), cy: y.at(value), r: 3.5 },
        svg("title", {}, `${number(value)} ${isMetric(run) ? `at ${axis} ${at}` : `after ${counted(at, "update")}`}`),
      ),
    ),
    best.map((value) => [
      level(value, "best"),
      label(`best possible ${number(value)}`, { class: "best", x: right, y: y.at(value) - 6 }, "end"),
    ]),
    bounds(run).map(({ value, text }) => [
      level(value, "threshold"),
      label(text, { class: "threshold", x: left + 6, y: y.at(value) - 6 }, "start"),
    ]),
  );
}
