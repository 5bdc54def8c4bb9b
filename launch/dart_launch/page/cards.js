// A card for one result: its moments, its curve and its keyframes.
const EFFORTS = { fast: "The language model took a quick look.", slow: "The language model reasoned about the frames." };

function curve({ times_seconds: seconds, similarity }, duration) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const low = Math.min(...similarity);
  // A floor on the range keeps noise from looking like peaks.
  const range = Math.max(Math.max(...similarity) - low, 0.02);
  const points = seconds.map((time, i) => [time / duration, 0.92 - (0.84 * (similarity[i] - low)) / range]);
  const [svg, line] = [create("svg"), create("polyline")];
  line.setAttribute("points", points.join(" "));
  svg.setAttribute("viewBox", "0 0 1 1");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("role", "img");
  svg.ariaLabel = "How well the video matches, over time";
  svg.append(line);
  return svg;
}

function momentButton(footage, moment, rank, text) {
  const onclick = () => play(footage, moment.start_seconds, moment.end_seconds);
  return button({ onclick, ariaLabel: `Play moment ${rank + 1}, ${times(moment)}, ${scoreOf(moment)}` }, text);
}

function timeline(footage, moments, drawn) {
  const bars = moments.map((moment, rank) => {
    const bar = momentButton(footage, moment, rank, `${rank + 1}`);
    Object.assign(bar, { tabIndex: -1, className: rank ? "" : "best" });
    bar.style.left = `${(100 * moment.start_seconds) / footage.duration}%`;
    bar.style.width = `${(100 * (moment.end_seconds - moment.start_seconds)) / footage.duration}%`;
    return bar;
  });
  const playhead = element("div", { className: "playhead", hidden: true, footage });
  const ends = [0, footage.duration].map((seconds) => element("span", {}, clock(seconds)));
  return element(
    "div",
    {},
    element("div", { className: "timeline" }, curve(drawn, footage.duration), ...bars.reverse(), playhead),
    element("div", { className: "axis note" }, ...ends),
  );
}

function thumbnail(footage, { time_seconds: seconds, url }, keyframes) {
  const role = keyframes.find((keyframe) => keyframe.time_seconds === seconds)?.role;
  const className = ["start", "during", "end"].includes(role) ? "inside" : "";
  return button(
    { className, onclick: () => play(footage, seconds, null, url) },
    element("img", { src: url, alt: "Frame at" }),
    element("span", {}, `${clock(seconds)} ${role ?? ""}`),
  );
}

const plainCard = (title, ...children) => element("article", {}, element("h2", { dir: "auto" }, title), ...children);

function card(title, result, drawn, footage) {
  if (result.error) return plainCard(title, element("p", { className: "error" }, result.error.message));
  const moments = foundMoments(result);
  const buttons = moments.map((moment, rank) => {
    const one = momentButton(footage, moment, rank, `▶ ${times(moment)} · ${scoreOf(moment)}`);
    one.className = rank ? "moment" : "moment primary";
    return moment.text ? element("div", { className: "spoken" }, one, wordsOf(moment)) : one;
  });
  const pictures = drawn.thumbnails.map((one) => thumbnail(footage, one, result.keyframes));
  return plainCard(
    title,
    result.found ? element("div", { className: "row" }, ...buttons) : element("p", {}, "Not found"),
    timeline(footage, moments, drawn),
    element("div", { className: "keyframes" }, ...pictures),
    element("p", { className: "note" }, result.usage.prompt_tokens && EFFORTS[result.route]),
    result.reasoning && element("details", { open: true }, element("summary", {}, "Its reasoning"), result.reasoning),
    ...result.warnings.map((warning) => element("p", { className: "note" }, `Warning: ${warning}`)),
  );
}

player.ontimeupdate = () => {
  for (const head of document.querySelectorAll(".playhead")) {
    head.hidden = head.footage !== loaded?.footage;
    if (!head.hidden) head.style.left = `${(100 * position()) / head.footage.duration}%`;
  }
};
