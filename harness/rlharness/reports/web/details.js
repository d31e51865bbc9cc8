// The dialog of one cell.
const dialog = document.getElementById("details");
// Its header stays in view, so what gets the focus must stop below it.
const headerSize = new ResizeObserver(([{ target }]) => (dialog.style.scrollPaddingTop = `${target.offsetHeight + 8}px`));

const PROOFS = {
  ran: "Ran, unproven: it was still running when its time was up.",
  learned: "It learned: the return passed the threshold.",
  updates: "It made real, finite updates. Learning was not tested.",
  metric: "The command's metric met its bound.",
  "exit-code": "The command exited with 0. Nothing else was checked.",
};

const DEVICE_CHECKS = {
  parameters: "The smoke reported where its parameters lived.",
  processes: "The driver was asked which processes used the GPU.",
  none: "Not confirmed: no evidence could be had.",
};

const part = (title, ...content) => html("section", {}, html("h3", {}, title), content);
const block = (...text) => html("pre", { tabindex: 0 }, text);
const folded = (title, content) => html("details", {}, html("summary", {}, title), content);
const joined = (parts) => parts.filter(Boolean).join(" · ");
const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}.`;
const onCpu = (run) => (run.reason?.startsWith("dry-run") ? " on the CPU" : "");
const runName = (run) => (run.control ? `${run.control} control, ` : "") + `seed ${run.seed}`;

function facts(rows) {
  const shown = Object.entries(rows).filter(([, value]) => value);
  const pairs = shown.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return html("dl", { class: "facts" }, pairs);
}

function findingView({ rule, kind, confidence, explanation, fix, source, explains }) {
  const address = /^https?:\/\/\S+$/.test(source ?? "");
  return html(
    "div",
    { class: "finding notice plain" },
    facts({
      [rule ? "Rule" : "Kind"]: [code(rule ?? kind), ` (${confidence})`],
      Note: !explains && html("strong", {}, `It ${data.notTheCause}.`),
      Why: explanation,
      Fix: fix.length && between(" or ", fix.map(code)),
      Source: address ? html("a", { href: source, rel: "noreferrer" }, source) : source,
    }),
  );
}

function scores(run) {
  const ends = isMetric(run) ? [run.return_after] : [run.return_before, run.return_after];
  return ends.filter((value) => value !== undefined).map(number).join(" → ");
}

function aboutView(cell, run) {
  const rates = data.rates.filter(({ key }) => cellAt(...key) === cell);
  const rate = ({ count, range, controls, hasControls, date }) =>
    html("p", {}, joined([range ? `${count} seeds passed · 95% interval ${range}` : count, hasControls && `controls that passed: ${controls}`, date]));
  return facts({
    Smoke: run.description,
    Task: joined([run.task, run.best !== undefined && `best possible score ${number(run.best)}`]),
    [(isMetric(run) ? "Metric" : "Return") + onCpu(run)]: joined([scores(run), ...bounds(run).map(({ text }) => text)]),
    "Pass rate": rates.length && rates.map(rate),
  });
}

function curveView(run, others) {
  if (!hasCurve(run)) {
    const isUntrained = finitePoints(run).length > 0 && !isMetric(run);
    const why = run.updates ? "It was evaluated only before it trained" : "It made no update";
    return isUntrained && html("p", { class: "quiet" }, `${why}, so it has no learning curve.`);
  }
  const key = [others.some(({ control }) => !control) && "The thin lines are the cell's other seeds.", others.some(({ control }) => control) && "The dotted lines are its controls."];
  const width = Math.min(820, innerWidth - 24) - 42;
  const title = isMetric(run) ? "Metric while running" : "Return while training";
  return part(title + onCpu(run), curve(run, others, width), html("p", { class: "quiet" }, key.filter(Boolean).join(" ")));
}

function dryRunView({ problems, update, compiled_for: compiled, ptx_for: byPtx, ptxas, loaded, code: packages }) {
  const cards = ({ kernels = [], ptx }) => joined([kernels.join(", "), ptx && `PTX from ${ptx}`]);
  return [
    part(
      "Checked without a GPU",
      facts({
        Problems: problems.length && problems.map((problem) => html("p", {}, problem)),
        [update ? `Compiled ${update} for` : "Kernels for"]: compiled.join(", "),
        "Only PTX for": byPtx.join(", "),
        ptxas,
      }),
    ),
    folded("The cards of each package", facts(Object.fromEntries(Object.entries(packages).map(([name, one]) => [name, cards(one)])))),
    folded("Libraries that were loaded", facts(loaded)),
  ];
}

function patchView({ file, reason, old, new: replacement }) {
  const lines = (tag, sign, text) => (text ? text.split("\n").map((line) => html(tag, {}, `${sign} ${line}`)) : []);
  return html(
    "div",
    { class: "patch" },
    html("p", {}, code(file), `: ${reason}`),
    old ? block(lines("del", "-", old), lines("ins", "+", replacement)) : html("p", { class: "quiet" }, "These results do not hold its lines."),
  );
}

function logView({ log, excerpt }) {
  const link = html("a", { href: log }, decodeURIComponent(log.slice(2)));
  const lead = excerpt === undefined ? "This page has no room for more logs. Open " : excerpt ? "From " : "Nothing was written to ";
  return html("section", { class: "log" }, html("h3", {}, "Log"), excerpt && block(excerpt), html("p", { class: "quiet" }, lead, link, "."));
}

// The agent's other smokes on this stack, and this smoke on the other targets.
function relativesView(cell) {
  const family = data.answers.find(({ cells }) => cells.includes(cell.index)).cells.map((index) => data.cells[index]);
  const near = family.filter((one) => one !== cell && one.stack === cell.stack && (one.place === cell.place || (one.smoke === cell.smoke && !cell.external)));
  const item = (one) => {
    const about = one.place === cell.place && evidenceOf(one).runs[0].description;
    const name = one.place === cell.place ? one.smoke : targetAt(one.place).title;
    return html("li", {}, cellMark(one), html("span", {}, name, about && html("span", { class: "quiet" }, ` · ${about}`)));
  };
  return near.length > 0 && part("Also on this stack", html("ul", { class: "relatives" }, near.sort((a, b) => (b.place === cell.place) - (a.place === cell.place)).slice(0, 20).map(item)));
}

function lockView(cell, { lock_sha256: hash, nearest_lock: nearest }) {
  if (!cell.external) return hash && code(`sha256:${hash}`);
  if (!nearest) return "None: an existing interpreter.";
  const lines = nearest.differences.map(
    ({ package: name, locked, installed }) =>
      `${name}: ${installed ?? "absent"} here, ${locked ?? "absent"} in the lock`,
  );
  return [
    `None: an existing interpreter. The nearest lock is ${nearest.stack}.`,
    lines.length && block(lines.join("\n")),
  ];
}

function factsView(cell, run) {
  const { system, cpu, cores, memory_gib: memory, gpu, driver } = run.hardware;
  const times = Object.entries(run.seconds).map(([stage, s]) => s && `${stage} ${s.toFixed(1)} s`);
  return facts({
    Updates: run.updates && number(run.updates),
    Time: joined(times),
    Hardware: joined([cpu, cores && `${cores} cores`, memory && `${number(memory)} GiB`, system]),
    GPU: joined([gpu, driver && `driver ${driver}`]),
    "GPU use": DEVICE_CHECKS[run.device_check],
    Commit: run.commit && code(run.commit),
    "First updates": run.first_updates && code(run.first_updates),
    Network: run.outcome !== "not-run" && (run.isolated ? "loopback only" : "not isolated"),
    Lock: lockView(cell, run),
    Expected: run.expect && ["to fail by ", code(run.expect)],
    Finished: run.finished?.replace("T", " ").replace(/\.\d+/, "").replace("Z", " UTC"),
    Reused: run.reused && "kept from an earlier run",
  });
}

function numericsView({ settings, threads, cpu_features: features }) {
  return facts({ ...settings, threads, "CPU features": features.join(" ") });
}

function runView(cell, { runs, env }, run) {
  const packages = packagesOf(run).map((pair) => html("li", {}, pair.join(" ")));
  const verdict = run.detail || (run.outcome === "pass" && PROOFS[run.proof]);
  const unexplained = run.rule && !run.findings.some(({ rule }) => rule === run.rule);
  const wasRun = run.outcome !== "not-run" || Boolean(run.dry_run);
  return html(
    "div",
    { class: "run" },
    html("p", { class: "verdict" }, statusMark("span", run.status), " ", verdict),
    aboutView(cell, run),
    run.dry_run && dryRunView(run.dry_run),
    unexplained && facts({ Rule: code(run.rule) }),
    run.findings.length && part("Diagnosis", run.findings.map(findingView)),
    run.traceback && part("Traceback", block(run.traceback)),
    env && part("Get this stack", command(env)),
    curveView(run, runs.filter((other) => other !== run && hasCurve(other))),
    part(wasRun ? "Repeat it" : "Run it", command(run.repeat)),
    run.patches.length && part("Patches", run.patches.map(patchView)),
    run.log && logView(run),
    relativesView(cell),
    part(wasRun ? "This run" : "This cell", factsView(cell, run)),
    run.numerics && folded("What decides its numbers", numericsView(run.numerics)),
    packages.length &&
      folded(`${wasRun ? "Packages" : "Packages in the lock"} (${packages.length})`, html("ul", { class: "packages" }, packages)),
  );
}

function openCell(cell) {
  const evidence = evidenceOf(cell);
  const { runs } = evidence;
  const view = html("div", {});
  const tabs = runs.map((run) => statusMark("button", run.status, runName(run)));
  const show = (chosen) => {
    tabs.forEach((tab, index) => tab.setAttribute("aria-pressed", index === chosen));
    refill(view, runView(cell, evidence, runs[chosen]));
    // A traceback ends with its cause, and a log with its outcome.
    view.querySelectorAll("section > pre").forEach((pre) => (pre.scrollTop = pre.scrollHeight));
  };
  tabs.forEach((tab, index) => tab.addEventListener("click", () => show(index)));
  const close = html("button", { class: "close" }, "Close");
  close.addEventListener("click", () => dialog.close());
  const where = joined([cell.stack, targetAt(cell.place).title, cell.external && "not a lock", cell.card, tabs.length === 1 && runs[0].finished && runName(runs[0])]);
  const title = html("div", {}, html("h2", { id: "details-title" }, cell.smoke), html("p", { class: "quiet" }, where));
  const list = html("div", { class: "runs" }, versionList(versionsInGrid(cell)), tabs.length > 1 && tabs);
  refill(dialog, html("header", {}, title, close), list, view);
  if (dialog.open) close.focus();
  else dialog.showModal();
  dialog.scrollTop = 0;
  headerSize.disconnect();
  headerSize.observe(dialog.firstChild);
  show(evidence.deciding);
}
