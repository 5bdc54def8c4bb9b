"""Real browsers. Neither can look up a name, so they reach nothing but this machine."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.support.serving import wait_until

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
CHROMIUM_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "media.autoplay.default": 0,
    "dom.ipc.processPrelaunch.enabled": False,
}

# Clicks, and gives the numbers (see clips.py) of the first frame shown and of the one left showing.
WATCH = """async (selector) => {
  const player = document.getElementById("player");
  const pause = () => new Promise((resolve) => setTimeout(resolve, 20));
  const canvas = Object.assign(document.createElement("canvas"), { width: 192, height: 96 });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  function number() {
    context.drawImage(player, 0, 0, 192, 96);
    const isSet = (bit) => context.getImageData(16 * bit + 8, 24, 1, 1).data[1] > 127;
    return [...Array(12).keys()].reduce((sum, bit) => sum + (isSet(bit) << bit), 0);
  }
  async function settled(isReady) {
    for (const deadline = Date.now() + 30000; !isReady() || player.seeking; await pause()) {
      if (Date.now() > deadline) throw new Error(document.getElementById("viewer").innerText);
    }
    await new Promise((resolve) => setTimeout(resolve, 150));
    return number();
  }
  // Held on its first frame until that has been read, however slow the machine is.
  let isAsked = false;
  player.play = async () => (isAsked = true);
  document.querySelector(selector).click();
  const first = await settled(() => isAsked);
  delete player.play;
  await player.play().catch(() => {});
  let stills = 0;
  return [first, await settled(() => (stills = player.paused ? stills + 1 : 0) > 5)];
}"""


class FirefoxPage:
    """`goto` and `evaluate` as in Playwright, which drives only its own build of Firefox."""

    def __init__(self, socket):
        self._socket, self._ids = socket, count()
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, function, argument=None):
        call = f"(async () => JSON.stringify(await ({function})({json.dumps(argument)}) ?? null))()"
        target = {"context": self._context}
        outcome = self._call("script.evaluate", expression=call, target=target, awaitPromise=True)
        assert outcome["type"] == "success", outcome["exceptionDetails"]["text"]
        return json.loads(outcome["result"]["value"])

    def _call(self, method, **parameters):
        self._socket.send(
            json.dumps({"id": next(self._ids), "method": method, "params": parameters})
        )
        reply = json.loads(self._socket.recv(120))
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def firefox_page(profile):
    """Over WebDriver BiDi, which Firefox speaks with no driver."""
    lines = (
        f'user_pref("{name}", {json.dumps(value)});' for name, value in _FIREFOX_PREFERENCES.items()
    )
    (profile / "user.js").write_text("\n".join(lines))
    command = [FIREFOX, "--headless", "--no-remote", "--remote-debugging-port=0"]
    with (
        (log := profile / "log").open("w") as output,
        subprocess.Popen([*command, "--profile", profile], stdout=output, stderr=output) as process,
    ):
        try:
            address = wait_until(lambda: re.search(r"ws://\S+", log.read_text()))[0]
            with connect(f"{address}/session", proxy=None) as socket:
                yield FirefoxPage(socket)
        finally:
            process.terminate()
