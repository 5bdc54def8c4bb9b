// Small pieces of the page. Users' text only ever becomes text nodes.
const SURE_SCORE = 0.6; // as in results.py
const byId = (id) => document.getElementById(id);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const button = (properties, ...children) => element("button", { type: "button", ...properties }, ...children);

// A screen reader would read a status again even if it were set to the same words.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const minutes = Math.floor(tenths / 600);
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

const times = (moment) => `${clock(moment.start_seconds)} – ${clock(moment.end_seconds)}`;
const scoreOf = ({ score }) => `score ${score.toFixed(2)}${score < SURE_SCORE ? ", unsure" : ""}`;
const wordsOf = ({ text }) => text && element("q", { dir: "auto", title: text }, text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const foundMoments = (result) => result.moments.filter(({ score }) => result.found && score >= result.min_score);
