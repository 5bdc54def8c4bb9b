// Draws results. Users' text only ever becomes text nodes.
const byId = (id) => document.getElementById(id);
const player = byId("player");
const SURE_SCORE = 0.6; // as in results.py
let stopAt = null;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const minutes = Math.floor(tenths / 600);
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

function showVideo(source) {
  stopAt = null;
  player.src = source;
  setPlayable(true);
}

function setPlayable(isPlayable) {
  player.hidden = !isPlayable;
  byId("unplayable").hidden = isPlayable;
}

// Results count from the start of playback, which in some files is not the player's zero.
// Some browsers keep the file's own timestamps, and then their duration includes the first one.
let playing = { origin: 0, duration: 0 };
const origin = () => (player.duration > playing.duration + playing.origin / 2 ? playing.origin : 0);

function play(start, end) {
  if (player.hidden) return;
  if (player.readyState === player.HAVE_NOTHING) {
    player.addEventListener("loadedmetadata", () => play(start, end), { once: true });
    return;
  }
  player.currentTime = origin() + start;
  stopAt = end;
  if (end === null) player.pause();
  else player.play().catch(() => {});
  player.scrollIntoView({ block: "nearest" });
}

player.onerror = () => setPlayable(false);
player.onloadedmetadata = () => setPlayable(player.videoWidth > 0);
player.ontimeupdate = () => {
  const seconds = player.currentTime - origin();
  if (stopAt !== null && seconds >= stopAt) {
    stopAt = null;
    player.pause();
  }
  for (const head of document.querySelectorAll(".playhead")) {
    head.style.left = `${(100 * seconds) / head.duration}%`;
  }
};

function curve({ times_seconds: times, similarity }, duration) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const low = Math.min(...similarity);
  // A floor on the range keeps noise from looking like peaks.
  const range = Math.max(Math.max(...similarity) - low, 0.02);
  const points = times.map((time, i) => [time / duration, 0.92 - (0.84 * (similarity[i] - low)) / range]);
  const [svg, line] = [create("svg"), create("polyline")];
  line.setAttribute("points", points.join(" "));
  svg.setAttribute("viewBox", "0 0 1 1");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("role", "img");
  svg.ariaLabel = "Relevance over time";
  svg.append(line);
  return svg;
}

function momentButton(moment, rank, text) {
  const { start_seconds: start, end_seconds: end } = moment;
  const button = element("button", { type: "button", onclick: () => play(start, end) }, text);
  button.ariaLabel = `Play moment ${rank + 1}, ${clock(start)} to ${clock(end)}`;
  return button;
}

function timeline(moments, drawn, duration) {
  const bars = moments.map((moment, rank) => {
    const bar = momentButton(moment, rank, `${rank + 1}`);
    Object.assign(bar, { tabIndex: -1, className: rank ? "" : "best" });
    bar.style.left = `${(100 * moment.start_seconds) / duration}%`;
    bar.style.width = `${(100 * (moment.end_seconds - moment.start_seconds)) / duration}%`;
    return bar;
  });
  const playhead = element("div", { className: "playhead", duration });
  const ends = [0, duration].map((seconds) => element("span", {}, clock(seconds)));
  return element(
    "div",
    {},
    element("div", { className: "timeline" }, curve(drawn, duration), ...bars.reverse(), playhead),
    element("div", { className: "axis note" }, ...ends),
  );
}

function thumbnail({ time_seconds: seconds, url }, keyframes) {
  const role = keyframes.find((keyframe) => keyframe.time_seconds === seconds)?.role;
  const className = ["start", "during", "end"].includes(role) ? "inside" : "";
  return element(
    "button",
    { type: "button", className, onclick: () => play(seconds, null) },
    element("img", { src: url, alt: "Frame at" }),
    element("span", {}, `${clock(seconds)} ${role ?? ""}`),
  );
}

function card(result, drawn) {
  const heading = element("h2", { dir: "auto" }, result.title ?? result.query);
  if (result.error) {
    return element("article", {}, heading, element("p", { className: "error" }, result.error.message));
  }
  const moments = result.moments.filter(({ score }) => result.found && score >= result.min_score);
  const buttons = moments.map((moment, rank) => {
    const text = `▶ ${clock(moment.start_seconds)} – ${clock(moment.end_seconds)} · score ${moment.score.toFixed(2)}${moment.score < SURE_SCORE ? ", unsure" : ""}`;
    return Object.assign(momentButton(moment, rank, text), { className: rank ? "moment" : "moment primary" });
  });
  const route = result.route && `${result.route} path · spectral entropy ${result.spectral_entropy.toFixed(2)}`;
  return element(
    "article",
    {},
    heading,
    result.found ? element("div", { className: "row" }, ...buttons) : element("p", {}, "Not found"),
    timeline(moments, drawn, result.duration_seconds),
    element("div", { className: "keyframes" }, ...drawn.thumbnails.map((one) => thumbnail(one, result.keyframes))),
    element("p", { className: "note" }, route),
    result.reasoning && element("details", { open: true }, element("summary", {}, "The model's reasoning"), result.reasoning),
    ...result.warnings.map((warning) => element("p", { className: "note" }, `Warning: ${warning}`)),
  );
}

function showResults({ data, illustrations }) {
  const cards = data.map((result, i) => {
    const times = { origin: illustrations[i]?.origin_seconds ?? 0, duration: result.duration_seconds };
    const node = card(result, illustrations[i]);
    node.addEventListener("click", () => (playing = times), true);
    return node;
  });
  byId("results").replaceChildren(...cards);
}
