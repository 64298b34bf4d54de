// The dashboard. It uses the public API alone, and puts values into the page only as text nodes.

import { COLOURS, lineChart } from "./charts.js";

const REFRESH_MS = 2000;
const DUPLICATES_MS = 6000; // each look at them makes writers wait a little
const PAIRS_AT_ONCE = 5;
const RECORDS_SHOWN = 200;

const find = (selector) => document.querySelector(selector);
const number = (value) => Math.round(value).toLocaleString();

function element(tagAndClass, ...children) {
  const [tag, className = ""] = tagAndClass.split(".");
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const button = (tagAndClass, label, onclick) => Object.assign(element(tagAndClass, label), { onclick });
const row = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
const joined = (values) => (Array.isArray(values) ? values.join("; ") : "");

async function api(path, query = {}, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`, {
    method: body ? "POST" : "GET",
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
  });
  find("#sign-in").hidden = response.status !== 401;
  const answer = await response.json();
  if (response.ok) return answer;
  throw Object.assign(new Error(response.status === 401 ? "not signed in" : answer.error), { status: response.status });
}

async function fill(place, make) {
  try {
    place.replaceChildren(...(await make()));
  } catch (error) {
    place.replaceChildren(element("p.bad", error.message));
  }
}

function showHealth(problem) {
  Object.assign(find("#health"), { textContent: problem ?? "ready", className: `pill ${problem ? "bad" : "good"}` });
}

function showSamples(samples) {
  const times = samples.map((sample) => new Date(1000 * sample.time).toLocaleTimeString());
  const rates = samples.map((sample) => sample.records_per_second);
  const lags = samples.map((sample) => sample.lag).filter((lag) => lag !== null);
  find("#rate").replaceChildren(lineChart("Records a second", times, [rates]));
  find("#rate-now").textContent = `${number(rates.at(-1) ?? 0)} records a second`;
  const noLag = element("p.faint", "This server reads no Kafka topic.");
  find("#lag").replaceChildren(lags.length ? lineChart("Unread messages", times, [lags]) : noLag);
  find("#lag-now").textContent = lags.length ? `${number(lags.at(-1))} messages unread` : "";
}

function showWeights(models) {
  const heaviest = Object.entries(models.at(-1)?.weights ?? {}).sort((a, b) => b[1] - a[1]).slice(0, COLOURS.length);
  const weights = models.map((model) => new Map(Object.entries(model.weights)));
  const lines = heaviest.map(([name]) => weights.map((each) => each.get(name) ?? 0));
  const keys = heaviest.map(([name, weight], place) => {
    const dot = element("i");
    dot.style.background = COLOURS[place];
    return element("span", dot, `${name} ${weight.toFixed(2)}`);
  });
  const chart = lineChart("Field weights", models.map((model) => number(model.made_at)), lines);
  find("#weights").replaceChildren(chart, element("div.legend", ...keys));
}

function showStore({ records, entities, sources, models }) {
  const counts = Object.entries({ records, entities, duplicates: records - entities });
  find("#counts").replaceChildren(
    ...counts.map(([name, count]) => element("div", element("dt", name), element("dd", number(count)))),
  );
  const choice = find("#source");
  if (choice.length !== sources.length + 1) {
    choice.replaceChildren(new Option("any source", ""), ...sources.map((source) => new Option(source, source)));
  }
  choice.hidden = sources.length < 2;
  showWeights(models);
}

async function entityOf(wanted, source) {
  if (/^e\d+$/.test(wanted) && !source) {
    try {
      return await api(`entities/${wanted}`, { limit: RECORDS_SHOWN });
    } catch (error) {
      if (error.status !== 404) throw error;
    }
  }
  const record = await api(`records/${encodeURIComponent(wanted)}`, { source });
  return api(`entities/${record.entity_id}`, { limit: RECORDS_SHOWN });
}

function lookUp() {
  return fill(find("#entity"), async () => {
    const { entity_id, size, records, golden } = await entityOf(find("#wanted").value, find("#source").value);
    const fields = Object.keys(golden);
    const names = [...new Set([...fields, ...records.flatMap((record) => Object.keys(record.values))])];
    const merged = row("td", ["golden record", "", ...names.map((name) => joined(golden[name]?.values))]);
    merged.className = "golden";
    const rows = records.map((it) => row("td", [it.record_id, it.source, ...names.map((name) => joined(it.values[name]))]));
    const shown = size > records.length ? `, of which the first ${records.length} are shown` : "";
    return [
      element("p", element("b", entity_id), ` has ${number(size)} record${size === 1 ? "" : "s"}${shown}`),
      element("div.scrolling", element("table", row("th", ["id", "source", ...names]), merged, ...rows)),
    ];
  });
}

function entityLink(entityId) {
  return button("button.link", entityId, () => {
    [find("#wanted").value, find("#source").value] = [entityId, ""];
    find("#look-up").scrollIntoView({ block: "nearest" });
    lookUp();
  });
}

function sideBySide({ later, earlier, fields }) {
  const heading = (record) => {
    const source = later.source === earlier.source ? "" : ` in ${record.source}`;
    return element("th", `${record.record_id}${source} · `, entityLink(record.entity_id));
  };
  const figures = ["alike", "adds"].map((name) => element("th.number", name));
  const rows = Object.entries(fields).map(([name, field]) =>
    element(
      field.similarity === 1 ? "tr" : "tr.differs",
      element("th", name),
      element("td", joined(field.later)),
      element("td", joined(field.earlier)),
      element("td.number", field.similarity?.toFixed(2) ?? ""),
      element("td.number", `${field.contribution > 0 ? "+" : ""}${field.contribution.toFixed(2)}`),
    ),
  );
  return element("table", element("tr", element("th"), heading(later), heading(earlier), ...figures), ...rows);
}

function pairCard(pair, decidable) {
  const reason = element("span.faint", pair.summary);
  const top = element("p", element("b", `Score ${pair.score.toFixed(2)}`), reason);
  const card = element("article.pair", top, sideBySide(pair));
  const { later, earlier } = pair;
  const decide = (route, outcome) => async () => {
    choices.forEach((choice) => (choice.disabled = true));
    try {
      await api(route, {}, { id: later.record_id, source: later.source, other_id: earlier.record_id, other_source: earlier.source });
      const { entity_id } = await api(`records/${encodeURIComponent(later.record_id)}`, { source: later.source });
      card.replaceChildren(element("p", `${later.record_id} and ${earlier.record_id} ${outcome}`, entityLink(entity_id)));
    } catch (error) {
      Object.assign(reason, { textContent: error.message, className: "bad" });
      choices.forEach((choice) => (choice.disabled = false));
    }
  };
  const choices = [
    button("button.good", "Same", decide("link", "are now one entity:")),
    button("button.bad", "Different", decide("unlink", "will stay apart. The first is in")),
  ];
  if (decidable) top.append(...choices);
  return card;
}

// A list of pairs, newest first. It is not refreshed by itself once someone has gone further back in it.
class PairList {
  constructor(route, decidable) {
    Object.assign(this, { route, decidable, pairs: find(`#${route} .pairs`), older: find(`#${route} .older`) });
    Object.assign(this, { sequence: null, loadedAt: 0, browsing: false });
    find(`#${route} .newest`).onclick = () => this.load();
    this.older.onclick = () => this.load(this.next);
  }

  load(before) {
    Object.assign(this, { browsing: Boolean(before), loadedAt: Date.now() });
    return fill(this.pairs, async () => {
      const { pairs, next } = await api(this.route, { limit: PAIRS_AT_ONCE, before });
      [this.next, this.older.hidden] = [next, next === null];
      const none = next === null && !before ? "There are none." : "There are no more in the records just searched.";
      return pairs.length ? pairs.map((pair) => pairCard(pair, this.decidable)) : [element("p.faint", none)];
    });
  }

  async follow(sequence, everyMs) {
    if (sequence !== this.sequence && !this.browsing && Date.now() - this.loadedAt > everyMs) {
      this.sequence = sequence;
      await this.load();
    }
  }
}

const review = new PairList("review", true);
const duplicates = new PairList("duplicates", false);

async function refresh() {
  try {
    const { problem, samples, store } = await api("status");
    showHealth(problem);
    showSamples(samples);
    if (store) {
      showStore(store);
      await duplicates.follow(store.sequence, DUPLICATES_MS);
      // A pair must not change under the pointer, so only an empty queue is filled again.
      if (!review.pairs.querySelector("article")) await review.follow(store.sequence, 5 * DUPLICATES_MS);
    }
  } catch (error) {
    showHealth(error.status ? error.message : "the server does not answer");
  }
}

find("#look-up").onsubmit = (event) => {
  event.preventDefault();
  lookUp();
};
find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", find("#token").value.trim());
};
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
