// Plays a moment from its first frame to its last: from the file itself, or else from previews.
//
// Footage is { name, duration, original, preview }. `original` is the file's address, if it is worth
// trying. `preview(start, end, signal)` gives a part, { url, start, end }, that holds `start`.
const player = byId("player");
const ROUNDING = 0.0011; // as in playback.py, so that a clip has the frames that were shown
// The player stops this early and steps to the last frame, or the next scene would flash by.
const STOPPING_SECONDS = 0.06;
let loaded = null; // a part, with its footage
let turn = new AbortController();

const position = () => loaded.start + player.currentTime;
const seek = (seconds) => (player.currentTime = Math.max(seconds - loaded.start, 0));
const lastFrame = (end) => end - 2 * ROUNDING;

function unload() {
  if (loaded?.url.startsWith("blob:")) URL.revokeObjectURL(loaded.url);
  loaded = null;
  player.removeAttribute("src");
  player.load();
}

function closePlayer() {
  turn.abort();
  unload();
  byId("viewer").hidden = true;
}

// Whether the browser can show it.
async function load(footage, part, signal, mayBeSound = false) {
  unload();
  const isShown = await new Promise((resolve) => {
    player.addEventListener("loadeddata", () => resolve(mayBeSound || player.videoWidth > 0), { signal });
    player.addEventListener("error", () => resolve(false), { signal });
    signal.addEventListener("abort", () => resolve(false));
    player.src = part.url;
  });
  signal.throwIfAborted();
  if (isShown) loaded = { ...part, footage };
  else unload();
  return isShown;
}

async function loadPreview(footage, coming, signal) {
  const part = await coming;
  signal.throwIfAborted();
  if (!(await load(footage, part, signal, true))) throw new Error("This browser cannot play H.264 video.");
  say("caption", `Preview from ${clock(part.start)} of ${footage.name}`);
}

async function cue(footage, start, end, signal) {
  const holds = (seconds) => loaded.start <= seconds && seconds <= loaded.end;
  if (loaded?.footage === footage && !player.error && holds(start) && holds(end ?? start)) return;
  say("caption", footage.name);
  if (footage.original) {
    const plays = await load(footage, { url: footage.original, start: 0, end: Infinity }, signal);
    // A browser that misreads the length cannot be trusted to seek.
    if (plays && player.duration < Infinity && player.duration > footage.duration - 1) return;
    footage.original = null;
  }
  unload();
  say("player-note", "Making a preview…");
  await loadPreview(footage, footage.preview(start, end ?? start, signal), signal);
  say("player-note", "");
}

async function playUntil(end, signal) {
  player.play().catch(() => {}); // where the browser wants another click, the controls take it
  while (player.seeking || !(player.ended || position() > end - STOPPING_SECONDS * player.playbackRate)) {
    await sleep(10);
    signal.throwIfAborted();
    if (player.error) throw new Error("The browser could not play this moment.");
  }
  player.pause();
  seek(lastFrame(end));
}

// With no `end`, it shows the one frame. The poster stands in until there is a picture.
async function play(footage, start, end, poster) {
  turn.abort();
  const own = (turn = new AbortController());
  const { signal } = own;
  player.pause();
  if (poster) player.poster = poster;
  else player.removeAttribute("poster");
  byId("viewer").hidden = false;
  say("player-note", "");
  try {
    await cue(footage, start, end, signal);
    seek(start + ROUNDING);
    if (end === null) return;
    // Whoever seeks past the end wants to watch on.
    player.addEventListener("seeking", () => loaded && position() > end + 0.1 && own.abort(), { signal });
    while (loaded.end < end - STOPPING_SECONDS) {
      const reached = loaded.end;
      const next = footage.preview(reached, end, signal);
      next.catch(() => {}); // reported once it is needed
      await playUntil(reached, signal);
      await loadPreview(footage, next, signal);
      seek(reached);
    }
    await playUntil(end, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (!footage.original) return say("player-note", error.message);
    footage.original = null; // it opened, and failed further in
    await play(footage, start, end, poster);
  }
}

byId("close").onclick = closePlayer;
// On a phone the player lies over the foot of the page, and must not hide what was clicked.
byId("work").addEventListener("click", ({ target }) => {
  const clicked = target.closest("button");
  (clicked?.closest("li") ?? clicked)?.scrollIntoView({ block: "nearest" });
});
