// Searches the library. A search is written in the address, after the #, so it survives a reload.
const FIRST_HITS = 12;
const MOST_HITS = 96;
const BLANK = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>";
const searchForm = byId("search");
let searching = new AbortController();
let searched = null; // { ready, isEmpty }: the library's count at the last search, and if it covered none

const asked = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const goTo = (search) => go(new URLSearchParams(Object.entries(search).filter(([, value]) => value)).toString());
const typed = () => Object.fromEntries(new FormData(searchForm));

function tile(hit, isGuess) {
  const picture = element("img", {
    src: stillUrl(hit.video, (hit.start_seconds + hit.end_seconds) / 2, 480),
    alt: `Play ${fileName(hit.video)},`,
    loading: "lazy",
    fetchPriority: "low",
    onerror: () => (picture.src = BLANK), // a recording of sound has no frame
  });
  const box = element("input", { type: "checkbox", onchange: () => setPicked(hit, box.checked) });
  return element(
    "li",
    { className: isGuess ? "guess" : "", hit },
    button({ className: "picture", onclick: () => playHit(hit) }, picture, element("span", { className: "times" })),
    element("p", { className: "name", dir: "auto", title: hit.video }, fileName(hit.video)),
    element("p", { className: "note", dir: "auto" }, hit.video.split("/").slice(0, -1).join("/")),
    wordsOf(hit),
    element("div", { className: "bar" }, element("p", { className: "note" }, scoreOf(hit)), element("label", { className: "pick" }, box, " Pick")),
  );
}

function hitsOf(results, momentsOf, query) {
  const hits = results.flatMap((result) =>
    momentsOf(result).map((moment) => {
      const id = JSON.stringify([result.video, query, moment.start_seconds, moment.end_seconds]);
      return picks.get(id) ?? { ...moment, id, video: result.video, query, duration_seconds: result.duration_seconds };
    }),
  );
  return hits.sort((one, other) => other.score - one.score);
}

// One that all results share is about the search, and any other about its video.
function showWarnings(results) {
  const isShared = (text) => results.every(({ warnings }) => warnings.includes(text));
  const lines = results.flatMap(({ video, warnings }) => warnings.map((text) => (isShared(text) ? text : `${video}: ${text}`)));
  byId("warnings").replaceChildren(...[...new Set(lines)].map((line) => element("p", { className: "note" }, `Warning: ${line}`)));
}

function showHits({ data, videos }, query, isLike, count) {
  const found = hitsOf(data, foundMoments, query);
  const hits = found.length ? found : hitsOf(data, (result) => result.moments.slice(0, 1), query);
  byId("hits").replaceChildren(...hits.map((hit) => tile(hit, !found.length)));
  byId("more").hidden = found.length < count || count >= MOST_HITS;
  byId("more").onclick = () => goTo({ ...asked(), hits: 2 * count });
  showWarnings(data);
  showPicks();
  const among = `among ${counted(videos.ready, "video")}`;
  const later = videos.waiting ? ` Not yet indexed: ${videos.waiting.toLocaleString("en")}.` : "";
  if (found.length) return `${counted(found.length, "moment")}${isLike ? ` ${query}` : ""}, ${among}.${later}`;
  if (videos.ready) return `Not found ${among}.${hits.length ? " These come closest." : ""}${later}`;
  return videos.waiting ? "No video is indexed yet. The search runs once one is." : "There is no video to search here.";
}

function dataUrl(blob) {
  return new Promise((resolve) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result) });
    reader.readAsDataURL(blob);
  });
}

async function search({ query, like, at, folder, name, since, until, evidence, hits }, signal) {
  const count = Math.min(Number(hits) || FIRST_HITS, MOST_HITS);
  const body = { max_moments: count, folder, name };
  // The visitor's days, not the server's.
  if (since) body.since = new Date(`${since}T00:00`);
  if (until) body.until = new Date(`${until}T23:59:59.999`);
  if (like) {
    body.evidence = "picture"; // whatever the server's own default
    body.image = await dataUrl((await call(stillUrl(like, at, 768), { signal })).content);
    Object.assign(byId("likeness"), { src: body.image, hidden: false });
  } else Object.assign(body, { query, evidence });
  const answer = await callForJson("v1/search", { body, signal });
  const summary = showHits(answer, like ? `like ${fileName(like)} at ${clock(at)}` : query, Boolean(like), count);
  searched.isEmpty = !answer.videos.ready;
  return summary;
}

async function runSearch() {
  const wanted = asked();
  searching.abort();
  const { signal } = (searching = new AbortController());
  searched = { ready: serverStatus.library.ready };
  showFolders(wanted.folder);
  for (const field of searchForm.querySelectorAll("[name]")) field.value = wanted[field.name] ?? "";
  byId("filters").open ||= Object.entries(typed()).some(([name, value]) => name !== "query" && value);
  byId("again").hidden = byId("likeness").hidden = true;
  say("search-error", "");
  byId("warnings").replaceChildren();
  byId("hits").ariaBusy = "true";
  let summary = "";
  if (wanted.query || wanted.like) {
    say("found", serverStatus.models === "loading" ? "Waiting for the models…" : "Searching…");
    summary = await search(wanted, signal).catch((error) => signal.aborted || say("search-error", error.message));
  }
  if (signal.aborted) return;
  if (!summary) {
    byId("hits").replaceChildren();
    byId("more").hidden = true;
  }
  say("found", summary ?? "");
  byId("hits").ariaBusy = null;
}

function showFolders(selected = byId("folder").value) {
  const names = [...new Set(["", ...serverStatus.library.folders, selected])];
  if (names.join("\0") === [...byId("folder").options].map(({ value }) => value).join("\0")) return;
  byId("folder").replaceChildren(...names.map((value) => new Option(value || "All", value, false, value === selected)));
}

function showIndexing({ ready, waiting, is_listed: isListed, indexing, skipped, problems }) {
  const [scan] = indexing;
  const now = scan ? ` Reading ${fileName(scan.video)}, at ${clock(scan.embedded_seconds)}.` : "";
  const progress = `${ready.toLocaleString("en")} of ${counted(ready + waiting, "video")} indexed.${now}`;
  say("indexed", !isListed ? "Listing the library…" : waiting ? progress : `${counted(ready, "video")} indexed.`);
  const begun = indexing.reduce((sum, one) => sum + Math.min(one.embedded_seconds / (one.total_seconds ?? Infinity), 1), 0);
  Object.assign(byId("indexing"), { hidden: !waiting, max: ready + waiting || 1, value: ready + begun });
  byId("skipped").hidden = !skipped;
  say("skipped-count", `${skipped.toLocaleString("en")} skipped`);
  if (byId("problems").textContent !== problems.join("")) {
    byId("problems").replaceChildren(...problems.map((problem) => element("li", {}, problem)));
  }
  showFolders();
  if (!(ready > searched?.ready) || searched.isEmpty === undefined) return;
  const isUntouched = Object.entries(typed()).every(([name, value]) => value === (asked()[name] ?? ""));
  if (searched.isEmpty && isUntouched) runSearch();
  else byId("again").hidden = false;
}

searchForm.onsubmit = (event) => {
  event.preventDefault();
  const { like, at } = typed().query.trim() ? {} : asked();
  goTo({ ...typed(), query: typed().query.trim(), like, at });
};
byId("filters").onchange = ({ target }) => {
  if (target.tagName === "SELECT") searchForm.requestSubmit();
};
byId("again").onclick = () => {
  byId("query").focus({ preventScroll: true });
  runSearch();
};
byId("like").onclick = () => {
  player.pause();
  const at = Math.max((loaded ? position() : current.start_seconds) - ROUNDING, 0).toFixed(3);
  goTo({ ...typed(), query: "", like: current.video, at });
  if (getComputedStyle(byId("viewer")).position === "fixed") closePlayer(); // it would hide the hits
  scrollTo(0, 0);
};
