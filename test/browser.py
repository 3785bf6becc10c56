"""Headless Chromium, driven through its DevTools pipe."""

import base64
import json
import os
import select
import shutil
import subprocess

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_PATIENCE = 120
_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]


class Browser:
    """One tab. `events` holds what the browser has reported since the last `open`."""

    def __init__(self, profile):
        flags = [*_FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # Chromium reads commands from descriptor 3, and replies on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._unread, self._tab, self.events = b"", {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self._tab = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.send(f"{domain}.enable")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.stdin.close()
        self._process.stdout.close()
        self._process.wait()

    def send(self, method, **params):
        command = {"id": 1, "method": method, "params": params, **self._tab}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while "id" not in (message := self._receive()):
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def open(self, path, width=1280, height=900):
        self.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self.reported("Page.loadEventFired"):
            self.events.append(self._receive())

    def reported(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def value(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, expression="e.textContent.trim()"):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def box(self, selector):
        """Scroll to the first such element, and return where it is in the window."""
        element = f"document.querySelector({json.dumps(selector)})"
        return self.value(
            f"{element}.scrollIntoView({{block: 'center'}}), {element}.getBoundingClientRect().toJSON()"
        )

    def click(self, selector):
        box = self.box(selector)
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium does not reply"
            data = self._process.stdout.read(1 << 20)
            assert data, "Chromium has exited"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
