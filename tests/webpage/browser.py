"""A report in headless Chromium, opened from its file."""

import json
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
PATIENCE = 60


def start_chromium():
    """With both programs named, Selenium downloads nothing."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium has no sandbox for root.
    for flag in [*FLAGS.split(), "disable-sync", "disable-dev-shm-usage", *["no-sandbox"] * is_root]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Page:
    def __init__(self, driver, file, width=1400):
        self.driver = driver
        self.address = Path(file).resolve().as_uri()
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        driver.get(self.address)
        self.wait(lambda: driver.execute_script("return performance.getEntriesByName('ready').length"))

    def wait(self, condition):
        WebDriverWait(self.driver, PATIENCE, 0.02).until(lambda _: condition())

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return self.driver.execute_script(script, selector)

    def rows(self):
        """What the table shows, by column."""
        headers = self.texts("#rows thead th")
        cells = self.texts("#rows tbody tr > *")
        return [dict(zip(headers, cells[first:], strict=False)) for first in range(0, len(cells), len(headers))]

    def genes(self):
        return self.texts("#rows tbody th")

    def header(self, column):
        return self.find(f"#rows thead th:nth-child({self.texts('#rows thead th').index(column) + 1}) button")

    def saved_csv(self):
        file = Path("burstfit.csv").resolve()
        self.driver.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(file.parent)}
        )
        self.find("#save").click()
        self.wait(lambda: file.exists() and file.stat().st_size)
        text = file.read_text(encoding="utf-8-sig")
        file.unlink()
        return text

    def complaints(self):
        """Console messages, and this page's requests for anything but what it holds, since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        requests = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
        urls = [request["request"]["url"] for request in requests if request["documentURL"] == self.address]
        assert self.address in urls, "requests are not being logged"
        foreign = [url for url in urls if not url.startswith((self.address, "data:", "blob:"))]
        return foreign + [entry["message"] for entry in self.driver.get_log("browser")]
