// Both sides' curves, each in the band of its interval.
function bands(comparison, width) {
  const first = comparison.axis === "reading" ? 1 : 0;
  const sides = ["a", "b"].filter((name) => comparison[name].curve.length);
  const points = sides.flatMap((name) => comparison[name].curve);
  const values = points.flatMap(([, { value, low, high }]) => [low ?? value, high ?? value]);
  const { x, y, draw } = axes(points.map(([at]) => at + first), values, width, comparison.axis);
  const path = (curve, part) => curve.map(([at, one]) => [x.at(at + first), y.at(one[part] ?? one.value)]);
  const side = (name) => {
    const { curve } = comparison[name];
    const [right, top] = path(curve, "value").at(-1);
    const outline = [...path(curve, "low"), ...path(curve, "high").reverse()];
    return svg(
      "g",
      { class: name },
      svg("polygon", { points: outline.join(" ") }),
      svg("polyline", { points: path(curve, "value").join(" ") }),
      svg("text", { x: right + (name === "a" ? 3 : 13), y: top + 4 }, name.toUpperCase()),
    );
  };
  return draw(`The curves of A and B, which are ${comparison.verdict}`, sides.map(side));
}

document.querySelectorAll(".curves").forEach((figure, index) => {
  const comparison = data.comparisons[index];
  if (Math.max(comparison.a.curve.length, comparison.b.curve.length) > 1) {
    figure.append(bands(comparison, figure.parentElement.clientWidth - 40));
  }
});
