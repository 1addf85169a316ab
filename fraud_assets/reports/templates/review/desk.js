// Each key presses the element that names it in data-key.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.target.matches("select, input:not([type=checkbox])")) {
    const endsNote = event.target.name === "note" && event.key === "Enter";
    if (endsNote || event.key === "Escape") event.target.blur();
    return;
  }
  const pressed = [...document.querySelectorAll("[data-key]")].find(
    (element) => element.dataset.key === event.key.toLowerCase(),
  );
  if (pressed) {
    event.preventDefault();
    pressed.matches("input") ? pressed.focus() : pressed.click();
  }
});

// A form with data-saves is sent from here, so that its note and ticks outlive a failure.
const QUESTIONS = [409, 428];
const WAIT_MILLISECONDS = 30_000;
let isSaving = false;

addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-saves]") || event.submitter?.formMethod === "dialog") return;
  event.preventDefault();
  // A second key before the next page would judge the same transaction again.
  if (isSaving) return;
  isSaving = true;
  showFailure("");
  try {
    const response = await fetch(form.getAttribute("action"), {
      method: "POST",
      body: new URLSearchParams(new FormData(form, event.submitter)),
      headers: { Accept: "text/html", "X-Stays-On-Failure": "1" },
      signal: AbortSignal.timeout(WAIT_MILLISECONDS),
    });
    if (response.status === 204) {
      // A card that was spared must not come back ticked.
      saveTicks(Object.entries(savedTicks()).filter(([, isTicked]) => !isTicked));
      return location.assign(response.headers.get("Location"));
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (QUESTIONS.includes(response.status)) ask(page);
    else showFailure(`Not saved. ${page.querySelector("#cause")?.textContent ?? "Try again."}`);
  } catch {
    showFailure("The service gave no answer, so this may not be saved. Try again.");
  }
  isSaving = false;
});

// A block leaves the page, and the service gives a note that was begun there back afterwards.
addEventListener("formdata", ({ target, formData }) => {
  const note = document.querySelector(".verdicts [name=note]");
  if (note && target.matches("[data-keeps-note]")) formData.set("note", note.value);
});

function ask(page) {
  const dialog = document.querySelector("#question");
  dialog.close();
  dialog.replaceChildren(page.querySelector("h1"), ...page.querySelector("#content").children);
  dialog.showModal();
}

function showFailure(text) {
  const failure = document.querySelector("#failure");
  if (text) document.querySelector("#question").close();
  Object.assign(failure, { textContent: text, hidden: !text });
}

// A browser restores ticks by their place, and rows move. So they are kept here by their ids.
const ticksKey = () => `ticks ${location.href}`;
const savedTicks = () => JSON.parse(sessionStorage.getItem(ticksKey()) ?? "{}");
const saveTicks = (ticks) =>
  sessionStorage.setItem(ticksKey(), JSON.stringify(Object.fromEntries(ticks)));

addEventListener("change", ({ target }) => {
  if (!target.matches("[data-tick]")) return;
  saveTicks([...Object.entries(savedTicks()), [target.dataset.tick, target.checked]]);
});

addEventListener("pageshow", (event) => {
  // Back may bring a page as it was left, and its keys would act on verdicts that have changed.
  isSaving = event.persisted;
  if (event.persisted) location.reload();
  const ticks = new Map(Object.entries(savedTicks()));
  for (const box of document.querySelectorAll("[data-tick]")) {
    box.checked = ticks.get(box.dataset.tick) ?? box.defaultChecked;
  }
});
