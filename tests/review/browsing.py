"""What the tests of the analysts' pages share."""

from playwright.sync_api import expect

expect.set_options(timeout=30_000)
# This lists what a phone would cut off, hide, or draw too small to read.
UNREADABLE = """() => [
    ...[document.documentElement, ...document.querySelectorAll(".card")]
        .filter(one => one.scrollWidth > one.clientWidth + 1 && !one.closest(".heatmap"))
        .map(one => `too wide: ${one.innerText.slice(0, 40)}`),
    ...[...document.querySelectorAll("td")]
        .filter(one => one.textContent.trim() && !one.checkVisibility())
        .map(one => `hidden: ${one.textContent}`),
    ...[...document.querySelectorAll(".stacked td.n")]
        .filter(one => getComputedStyle(one, "::before").content === "none")
        .map(one => `no label: ${one.textContent}`),
    ...[...document.querySelectorAll("svg text")]
        .filter(one => {
            const { a, b } = one.getScreenCTM();
            return parseFloat(getComputedStyle(one).fontSize) * Math.hypot(a, b) < 10;
        })
        .map(one => `too small: ${one.textContent}`),
]"""


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def click(page, text):
    with page.expect_navigation():
        page.locator("main :is(a, button), dialog button").filter(has_text=text).first.click()


def sign_in(page, name):
    page.click("#analyst")
    page.get_by_label("Your name").fill(name)
    press(page, "Enter")


def search(page, text):
    page.keyboard.press("/")
    page.keyboard.type(text)
    press(page, "Enter")
