// The second half of a double tap lands on the next page, where the same place may clear another alert.
// So a button marked `data-guarded` is dead for a moment after any press, and after the page has changed under it.
"use strict";

const GUARD_MS = 900;
const guarded = () => Date.now() - Number(sessionStorage.getItem("pressed")) < GUARD_MS;

function guard() {
  sessionStorage.setItem("pressed", Date.now());
  setTimeout(showGuard);
}

function showGuard() {
  for (const button of document.querySelectorAll("[data-guarded]")) button.disabled = guarded();
  if (guarded()) setTimeout(showGuard, 50);
}

addEventListener("submit", (event) => (event.submitter?.matches("[data-guarded]") && guarded() ? event.preventDefault() : guard()), true);
addEventListener("DOMContentLoaded", showGuard);
