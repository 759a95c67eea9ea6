// Keeps what is typed from being lost: to another form's button, to the lock, or to a change of the page.
"use strict";

const AWAKE_EVERY_MS = 2000;
const draftKey = (field) => `draft ${document.querySelector("header").dataset.staff} ${location.pathname} ${field.name}`;
let awakeMs = 0;

function isEdited(field) {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.options) return field.selectedIndex !== Math.max([...field.options].findIndex((one) => one.defaultSelected), 0);
  return field.value !== field.defaultValue;
}

addEventListener("input", ({ target }) => {
  if (target.matches("textarea")) sessionStorage.setItem(draftKey(target), JSON.stringify([target.defaultValue, target.value]));
  if (performance.now() - awakeMs > AWAKE_EVERY_MS) {
    awakeMs = performance.now();
    fetch("/awake", { method: "POST" }).catch(() => {});
  }
});

addEventListener("submit", (event) => {
  if (event.target.closest("header")) return;
  const fields = document.querySelectorAll("main form[method=post] :is(input:not([type=range]), select, textarea)[name]");
  const unsaved = [...fields].find((field) => field.form !== event.target && !field.closest("#alerts") && isEdited(field));
  if (unsaved && event.target.method === "post") {
    event.preventDefault();
    unsaved.closest("details")?.setAttribute("open", "");
    unsaved.setCustomValidity("This has not been saved. Save it or change it back first.");
    unsaved.reportValidity();
    setTimeout(() => unsaved.setCustomValidity(""), 3000);
    unsaved.form.addEventListener("click", () => unsaved.setCustomValidity(""), { once: true });
  }
});

// A draft stands only as long as what it was typed over does, so a save drops it and a lock does not.
for (const field of document.querySelectorAll("textarea")) {
  const [over, typed] = JSON.parse(sessionStorage.getItem(draftKey(field)) ?? "[]");
  if (over === field.value && !document.querySelector("main > .banner.good")) field.value = typed;
  else sessionStorage.removeItem(draftKey(field));
}
if (document.querySelector("main > .banner.good")) {
  sessionStorage.removeItem(`draft ${document.querySelector("header").dataset.staff} /meals/new note`);
}
document.querySelector("[formaction='/logout']").addEventListener("click", () => sessionStorage.clear());
