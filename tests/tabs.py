"""One tab in Chromium or in Firefox, behind the few verbs that the viewer's tests need.

Playwright drives only its own build of Firefox, so a system's Firefox is driven by Mozilla's Marionette.
"""

import json
import shutil
import subprocess
import time
import unicodedata
from base64 import b64decode

import pytest

WIDTH, HEIGHT = 1280, 900
PATIENCE = 30
OFFLINE = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}


class Tab:
    def open(self, path, address=""):
        self.go("about:blank")
        self.go(path.as_uri() + address)
        self.until("!!document.querySelector('#player h3')")

    def until(self, expression, wanted=True):
        deadline = time.monotonic() + PATIENCE
        while (found := self.value(expression)) != wanted and time.monotonic() < deadline:
            time.sleep(0.03)
        assert found == wanted, expression

    def until_painted(self):
        """A click at a point may otherwise land on what was there before a scroll."""
        self.value("window.painted = false")
        self.value("requestAnimationFrame(() => requestAnimationFrame(() => window.painted = true))")
        self.until("window.painted")

    def texts(self, selector):
        return self.value(_texts(selector))

    def shows(self, selector, *texts):
        self.until(_texts(selector), [*texts])

    def in_view(self, selector):
        """Whether its start is on the screen, and nothing covers it."""
        return self.value(f"""(element => {{
            const box = element.getClientRects()[0];
            return element.contains(document.elementFromPoint(box.left + 3, box.top + 6));
        }})(document.querySelector({json.dumps(selector)}))""")

    def printed(self, path):
        path.write_bytes(self.pdf())
        text = subprocess.check_output(["pdftotext", "-layout", path, "-"], text=True)
        return unicodedata.normalize("NFKC", text)  # Firefox prints "fi" as one character.


def _texts(selector):
    return f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)"


class ChromiumTab(Tab):
    def __init__(self, browser):
        self._page, self._faults = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}), []
        self._page.on("pageerror", lambda error: self._faults.append(error.stack))
        self._page.on("console", lambda said: said.type == "error" and self._faults.append(said.text))
        self.go, self.reload, self.value = self._page.goto, self._page.reload, self._page.evaluate
        self.click, self.choose, self.pdf = self._page.click, self._page.select_option, self._page.pdf
        self.press, self.click_at = self._page.keyboard.press, self._page.mouse.click

    def resize(self, width):
        self._page.set_viewport_size({"width": width, "height": HEIGHT})

    def type(self, selector, text):
        self._page.fill(selector, "")
        self._page.locator(selector).press_sequentially(text)

    def paste(self, selector):
        self._page.press(selector, "Control+v")

    def close(self):
        self._page.close()
        assert not self._faults


class FirefoxTab(Tab):
    def __init__(self, folder):
        marionette = pytest.importorskip("marionette_driver.marionette", reason="Marionette is not installed")
        if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
            pytest.skip("firefox is not on PATH")
        self._keys = pytest.importorskip("marionette_driver.keys").Keys
        self._firefox = marionette.Marionette(
            bin=path,
            port=0,
            headless=True,
            prefs=OFFLINE,
            workspace=str(folder),
            gecko_log=str(folder / "log"),
        )
        self._firefox.start_session()
        self._firefox.set_window_rect(width=WIDTH, height=HEIGHT)
        self.go, self.reload = self._firefox.navigate, self._firefox.refresh

    def _find_in_view(self, selector):
        """Marionette does not scroll an element out from under the page's sticky bar."""
        element = self._find(selector)
        if not self.in_view(selector):
            self.value(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})")
        return element

    def _find(self, selector):
        self.until(f"!!document.querySelector({json.dumps(selector)})")
        return self._firefox.find_element("css selector", selector)

    def value(self, expression):
        return self._firefox.execute_script(f"return {expression}", sandbox=None)

    def click(self, selector):
        self._find_in_view(selector).click()

    def click_at(self, x, y):
        mouse = self._firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(int(x), int(y)).click().perform()

    def resize(self, width):
        """Firefox keeps a window at least 500 pixels wide."""
        self._firefox.set_window_rect(width=width, height=HEIGHT)

    def choose(self, selector, value):
        self._find_in_view(selector)
        self._find(f"{selector} option[value={json.dumps(value)}]").click()

    def press(self, key):
        code = getattr(self._keys, key.upper().replace("ARROW", "ARROW_"))
        self._firefox.actions.sequence("key", "keyboard").key_down(code).key_up(code).perform()

    def type(self, selector, text):
        self._find(selector).clear()
        self._find(selector).send_keys(text)

    def paste(self, selector):
        self._find(selector).send_keys(self._keys.CONTROL, "v")

    def pdf(self):
        return b64decode(self._firefox._send_message("WebDriver:Print", {}, key="value"))

    def close(self):
        self._firefox.quit(in_app=False, clean=True)
        self._firefox.cleanup()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    """A test module imports this and `tests.browser.browser`."""
    if request.param == "firefox":
        opened = FirefoxTab(tmp_path_factory.mktemp("firefox"))
    else:
        opened = ChromiumTab(request.getfixturevalue("browser"))
    yield opened
    opened.close()
