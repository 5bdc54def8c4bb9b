// The hits that were picked: their edges, and taking them away. They last as long as the tab.
//
// A hit is a moment with its { id, video, query, duration_seconds }.
const STEP_SECONDS = 0.1;
const EDGES = { start_seconds: "Start", end_seconds: "End" };
const picks = new Map(JSON.parse(sessionStorage.picks ?? "[]").map((hit) => [hit.id, hit]));
const libraryFootage = new Map();
let current = null; // the hit in the player

const fileName = (video) => video.split("/").at(-1);
const stillUrl = (video, seconds, side) => mediaUrl("frame", { video, seconds, side });

function footageOf({ video, duration_seconds: duration }) {
  if (libraryFootage.get(video)?.duration !== duration) libraryFootage.set(video, servedFootage(video, duration, { video }));
  return libraryFootage.get(video);
}

function playHit(hit) {
  current = hit;
  play(footageOf(hit), hit.start_seconds, hit.end_seconds);
  showPicks();
}

function setPicked(hit, isPicked) {
  if (isPicked) picks.set(hit.id, hit);
  else picks.delete(hit.id);
  savePicks();
}

function savePicks() {
  sessionStorage.picks = JSON.stringify([...picks.values()]);
  say("picks-note", "");
  showPicks();
}

// It picks the hit too, so that the work is not lost.
function moveEdge(edge, seconds) {
  const isStart = edge === "start_seconds";
  const least = isStart ? 0 : current.start_seconds + STEP_SECONDS;
  const most = isStart ? current.end_seconds - STEP_SECONDS : current.duration_seconds;
  if (Number.isNaN(seconds) || most < least) return showPicks();
  current[edge] = Math.round(1000 * Math.min(Math.max(seconds, least), most)) / 1000;
  play(footageOf(current), isStart ? current[edge] : lastFrame(current[edge]) - ROUNDING, null);
  setPicked(current, true);
}

function parseClock(text) {
  if (!/^\s*(\d+:){0,2}\d+([.,]\d*)?\s*$/.test(text)) return NaN;
  return text.replace(",", ".").split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
}

function edgeControls([edge, label]) {
  const move = (text, ariaLabel, to) => button({ className: "small", ariaLabel, title: ariaLabel, onclick: () => moveEdge(edge, to()) }, text);
  const onchange = ({ target }) => moveEdge(edge, parseClock(target.value));
  return element(
    "div",
    { className: "edge" },
    element("label", { htmlFor: edge }, label),
    move("−", `${label} earlier`, () => current[edge] - STEP_SECONDS),
    element("input", { id: edge, onchange }),
    move("+", `${label} later`, () => current[edge] + STEP_SECONDS),
    move("Here", `${label} at the frame shown`, () => (loaded ? position() : NaN)),
  );
}

function pickRow(hit) {
  const name = fileName(hit.video);
  const remove = () => {
    setPicked(hit, false);
    (picks.size ? byId("download") : byId("query")).focus({ preventScroll: true });
  };
  return element(
    "li",
    { className: "bar", hit },
    button({ className: "small", title: hit.video, onclick: () => playHit(hit) }, element("span", { className: "times" }), ` ${name}`),
    button({ className: "small", ariaLabel: `Remove ${name}`, onclick: remove }, "✕"),
  );
}

// Rows and tiles are changed in place, so that none loses the focus or loads its picture again.
function showPicks() {
  const rows = [...byId("picked").children];
  rows.filter(({ hit }) => !picks.has(hit.id)).forEach((row) => row.remove());
  byId("picked").append(...[...picks.values()].filter((hit) => !rows.some((row) => row.hit === hit)).map(pickRow));
  for (const item of document.querySelectorAll("#hits > li, #picked > li")) {
    item.querySelector(".times").textContent = times(item.hit);
    item.classList.toggle("current", item.hit.id === current?.id);
    item.querySelectorAll("input").forEach((box) => (box.checked = picks.has(item.hit.id)));
  }
  byId("picks").hidden = !picks.size || byId("library").hidden;
  say("picks-title", `${counted(picks.size, "moment")} picked`);
  byId("editor").hidden = !current;
  if (!current) return;
  byId("pick").checked = picks.has(current.id);
  for (const edge in EDGES) byId(edge).value = clock(current[edge]);
}

async function download() {
  const data = [...picks.values()].map(({ id, video, query, duration_seconds, ...moment }) => ({
    video,
    query,
    duration_seconds,
    moments: [moment],
  }));
  const { content, headers } = await call("v1/exports", { body: { format: byId("format").value, data } });
  const [, encoded, plain] = /filename\*=utf-8''(.*)|filename="(.*)"/.exec(headers.get("Content-Disposition"));
  const link = element("a", { href: URL.createObjectURL(content), download: plain ?? decodeURIComponent(encoded) });
  link.click();
  setTimeout(URL.revokeObjectURL, 60_000, link.href);
  const leftOut = headers.get("X-Left-Out");
  if (leftOut) say("picks-error", `Left out: ${decodeURIComponent(leftOut)}`);
  return `Downloaded ${link.download}.`;
}

async function copyTimes() {
  // A spreadsheet would start a cell at a tab, and run one that starts like a formula.
  const cell = (text) => text.replace(/\s/g, " ").replace(/^(?=\s*[=+\-@"])/, "'");
  const line = (hit) => [cell(hit.video), clock(hit.start_seconds), clock(hit.end_seconds)].join("\t");
  const text = [...picks.values()].map(line).join("\n");
  // The newer `navigator.clipboard` is missing on a server that is reached by plain HTTP.
  document.oncopy = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  const isCopied = document.execCommand("copy");
  document.oncopy = null;
  if (!isCopied) await navigator.clipboard.writeText(text);
  return "Copied.";
}

async function takeAway(action, waiting) {
  if (byId("picks").ariaBusy) return;
  byId("picks").ariaBusy = "true";
  say("picks-error", "");
  say("picks-note", waiting);
  say("picks-note", await action().catch((error) => say("picks-error", error.message) ?? ""));
  byId("picks").ariaBusy = null;
}

byId("edges").append(...Object.entries(EDGES).map(edgeControls));
byId("pick").onchange = ({ target }) => setPicked(current, target.checked);
byId("replay").onclick = () => playHit(current);
byId("download").onclick = () => takeAway(download, "Preparing the download…");
byId("copy").onclick = () => takeAway(copyTimes, "");
byId("clear").onclick = () => {
  picks.clear();
  savePicks();
  byId("query").focus({ preventScroll: true });
};
