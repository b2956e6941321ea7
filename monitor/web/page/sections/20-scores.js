// The headline scores of the chosen segment, and the history of one of them.

const { h, card, format, color, plotTime } = page;
const Z_95 = 1.96;
const HEADLINES = { clicks: ["RR", "CTR", "ZeroResults", "nDCG"], judgments: ["nDCG", "P", "R", "F", "RR"], model: ["nDCG", "P", "RR"] };
const BASES = {
  clicks: "Clicks show only what was displayed, so recall here counts clicked results alone. A search without a click scores 0.",
  judgments: "Only searches whose query has judgments count, and an unjudged result counts as not relevant.",
  model: "A model gave these grades. Only searches whose top ten are graded count, and recall and the ideal ranking cover only the graded pool.",
};

function tile(context, score, measure, large) {
  const change = context.comparison?.sentence(score);
  const attributes = {
    class: large ? "tile large" : "tile",
    title: `${measure.description} Over ${format.searches(score.searches)}.`,
    "aria-pressed": String(score.measure === context.view.measure),
    "data-key": `measure/${score.measure}`,
    onclick: () => page.go({ measure: score.measure }),
  };
  const margin = large && score.stderr != null && h("small", { title: "The 95% margin" }, format.margin(score.stderr));
  return h(
    "button",
    attributes,
    h("span", { class: "name" }, score.measure),
    h("span", { class: "value" }, h("span", {}, format.score(score.value)), margin),
    large && change && h("span", { class: "change" }, change),
    large && h("span", { class: "description" }, page.withCode(measure.description)),
  );
}

function tiles(context, scores) {
  const pairs = scores.map((score) => [score, context.measures.find(({ name }) => name === score.measure)]);
  const usual = HEADLINES[context.view.basis].map((wanted) => pairs.find(([, { family }]) => family === wanted));
  const large = [...new Set([...usual.filter(Boolean), ...pairs])].slice(0, usual.length);
  const small = pairs.filter((pair) => !large.includes(pair));
  return [
    h("div", { class: "tiles large" }, large.map((pair) => tile(context, ...pair, true))),
    small.length > 0 && h("div", { class: "tiles" }, small.map((pair) => tile(context, ...pair, false))),
  ];
}

// Runs of neighbouring buckets that have a value. A line across a gap would invent scores.
function runs(history, series, bounded) {
  const clamped = (value) => (bounded ? Math.max(0, Math.min(1, value)) : value);
  const found = [];
  history.starts.forEach((start, index) => {
    const [value, margin] = [series.values[index], Z_95 * series.errors[index]];
    const justBegun = history.end - start < history.step / 4 && found.length > 0; // its noise would look like a jump
    if (value == null || justBegun) return;
    if (found.at(-1)?.at(-1).start !== start - history.step) found.push([]);
    found.at(-1).push({ start, x: middle(history, start), value, low: clamped(value - margin), high: clamped(value + margin) });
  });
  return found;
}

function middle({ step, end }, start) {
  return plotTime((start + Math.min(start + step, end)) / 2);
}

function traces(history, series, measure, settledUntil) {
  const points = runs(history, series, measure.bounded);
  const joined = (pick) => points.flatMap((run) => [...pick(run), null]);
  const outline = (there, back) => joined((run) => [...run.map((point) => point[there]), ...run.map((point) => point[back]).reverse()]);
  const x = history.starts.map((start) => middle(history, start));
  const settling = (point) => point.start + history.step > settledUntil;
  const line = (kept, dash, symbol) => ({
    x: joined((run) => kept(run).map((point) => point.x)),
    y: joined((run) => kept(run).map((point) => point.value)),
    mode: "lines+markers",
    line: { color: color(0), width: 2, dash },
    marker: { size: 5, symbol },
    hovertemplate: `${page.plotText(measure.name)} %{y:.3f}<extra></extra>`,
  });
  // The dotted line starts at the last settled point, so that the two lines meet.
  const newest = (run) => (run.some(settling) ? run.slice(Math.max(run.findIndex(settling) - 1, 0)) : []);
  return [
    { x: outline("x", "x"), y: outline("high", "low"), mode: "none", fill: "toself", fillcolor: `${color(0)}26`, hoverinfo: "skip" },
    line(newest, "dot", "circle-open"),
    line((run) => run.filter((point) => !settling(point)), "solid", "circle"),
    {
      type: "bar",
      x,
      y: history.searches,
      width: 0.8 * history.step,
      yaxis: "y2",
      marker: { color: `${color("muted")}55` },
      hovertemplate: "%{y:,} searches<extra></extra>",
    },
  ];
}

const shade = (from, until, name) => ({ ...page.plotSpan(from, until), type: "rect", fillcolor: `${color(name)}1c`, line: { width: 0 } });

function alarmShades({ report, view }, from, until) {
  const shown = (alarm) => alarm.basis === view.basis && page.sameSegment(alarm, view) && new Date(alarm.cleared_at ?? until) > from;
  return (report.alarms ?? []).filter(shown).map((alarm) => shade(Math.max(from, new Date(alarm.changed_at)), alarm.cleared_at ?? until, "bad"));
}

function historyCard(context) {
  const { view, histories, measures, live } = context;
  const history = histories.find((each) => page.sameSegment(each, view));
  const series = history?.series.find(({ basis, measure }) => basis === view.basis && measure === view.measure);
  if (!series || (!live && history.starts.length < 2)) return null;
  const measure = measures.find(({ name }) => name === view.measure);
  const from = live ? Math.min(history.end - history.length, history.starts[0]) : history.starts[0];
  const until = live ? history.end : Math.min(history.end, history.starts.at(-1) + history.step);
  const [markers, alarms] = [page.plotMarkers(context.report.markers, from, until), alarmShades(context, from, until)];
  const current = !history.ranged || until > new Date(context.stream_time) - context.settling;
  const settles = current && context.settling > 0 && view.basis === "clicks" && measure.needs_feedback;
  const settledUntil = settles ? until - context.settling : Infinity;
  const settling = settles ? ` The dotted part on grey is still settling: the last ${format.duration(context.settling)} lack their slow clicks.` : "";
  const title = `${view.measure} ${history.ranged ? `from ${format.range({ since: from, until })}` : `over the ${live ? `last ${format.duration(history.length)}` : "log"}`}`;
  const shaded = alarms.length ? " Red marks an alarm." : "";
  const band = series.errors.some((error) => error != null) ? ", with its 95% band" : "";
  const description = `A point for every ${format.duration(history.step)}${band}. Bars are searches.${shaded}${settling} Choose a score above to plot it.`;
  const layout = {
    height: 290,
    margin: { l: 8, r: 12, t: 22, b: 8 },
    showlegend: false,
    hovermode: "x",
    xaxis: { type: "date", range: [plotTime(from), plotTime(until)], anchor: "y2", showgrid: false, hoverformat: "%e %b %H:%M:%S" },
    yaxis: { domain: [0.2, 1], ...(measure.bounded && { autorangeoptions: { clipmin: -0.03, clipmax: 1.03 } }) },
    yaxis2: { domain: [0, 0.13], showgrid: false, showticklabels: false },
    shapes: [...(settles ? [shade(Math.max(from, settledUntil), until, "muted")] : []), ...alarms, ...markers.shapes],
    annotations: markers.annotations,
  };
  return card(title, description, page.plot("history", title, traces(history, series, measure, settledUntil), layout), markers.list);
}

page.alarmShades = alarmShades;

page.section({
  id: "scores",
  title: "Scores",
  render(context) {
    if (page.runsInView(context)) return null;
    const { report, view, segments } = context;
    const scores = report.scores.filter((score) => score.basis === view.basis && page.sameSegment(score, view));
    const { searches } = segments.find((each) => page.sameSegment(each, view));
    const what = [h("strong", {}, format.segment(view)), ` · ${format.searches(searches)}`];
    if (!scores.length) {
      const advice = view.basis === "judgments" && searches > 0 && " None of them has a judgment: the download under Queries lists what to rate first.";
      const ungraded = view.basis === "model" && searches > 0 && " None of them has a grade for all of its top ten.";
      return card(`No score on ${view.basis}`, null, h("p", {}, what, ".", advice, ungraded));
    }
    const share = Math.max(...scores.map((score) => score.searches)) / searches;
    const judged = view.basis !== "clicks" && `, ${format.percent(share)} of them ${view.basis === "model" ? "graded" : "judged"}`;
    const shown = view.unclicked ? scores.filter((score) => context.measures.some((each) => each.name === score.measure && !each.needs_feedback)) : scores;
    const note = view.unclicked ? "There is no feedback, so the measures that need clicks are left out." : BASES[view.basis];
    return [h("p", {}, what, judged, ". ", h("span", { class: "muted" }, note)), tiles(context, shown), !view.unclicked && historyCard(context)];
  },
});
