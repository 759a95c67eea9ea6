// The prompts and the observer's button. Both go on by this page's clock while the home is out of touch.
"use strict";

const { stage } = byId("recording").dataset;
const steps = JSON.parse(byId("recording").dataset.steps);
const roundS = steps.at(-1).start_s + steps.at(-1).seconds;
const UNSENT = `presses ${location.pathname}`;
const unsent = JSON.parse(sessionStorage.getItem(UNSENT) ?? "[]");
let startedMs = null;
let over = false;
let stored = [];

const elapsedS = () => (performance.now() - startedMs) / 1000;

function marks() {
  const pressed = [...stored, ...unsent.filter((one) => !one.undo).map((one) => one.at_s)];
  return [...new Set(pressed)].filter((atS) => !unsent.some((one) => one.undo && one.at_s === atS));
}

function queue(press) {
  unsent.push(press);
  sessionStorage.setItem(UNSENT, JSON.stringify(unsent));
  drawPrompt();
}

function markSwallow() {
  if (byId("swallow").disabled) return;
  const atS = Math.round(100 * elapsedS()) / 100;
  if (marks().every((other) => Math.abs(other - atS) > 0.5)) queue({ at_s: atS });
  byId("swallow").animate({ background: ["#146c43", "#0b5394"] }, 600);
}

function drawPrompt() {
  const count = marks().length;
  say("presses", count ? `Swallows marked: ${count}` : "No swallows marked yet.");
  const ended = over || (startedMs !== null && elapsedS() >= roundS);
  byId("swallow").disabled = startedMs === null || ended;
  if (ended) {
    say("prompt", "Finished. Thank you.");
    say("next", "The recording is being saved.");
    say("left", "");
  } else if (startedMs !== null) {
    const nowS = elapsedS();
    const index = steps.findLastIndex((step) => step.start_s <= nowS);
    const { prompt, start_s: startS, seconds } = steps[index];
    say("prompt", prompt);
    byId("step").value = (nowS - startS) / seconds;
    say("next", `In ${Math.ceil(startS + seconds - nowS)} s: ${steps[index + 1]?.prompt ?? "Finish"}.`);
    say("left", `${Math.ceil(roundS - nowS)} s left in this round.`);
  }
}

async function sendPresses() {
  while (unsent.length) {
    stored = (await send({ action: "press", ...unsent[0] })).marks_s;
    unsent.shift();
    sessionStorage.setItem(UNSENT, JSON.stringify(unsent));
  }
}

async function followRecording() {
  for (;;) {
    try {
      await sendPresses();
      const askedMs = performance.now();
      // A recording keeps the page awake.
      const response = await fetch(`${location.pathname}.json`, { signal: AbortSignal.timeout(SILENCE_MS) });
      if (response.status === 404) return location.replace(location.pathname);
      const progress = await response.json();
      if (response.ok && progress.stage !== stage && !unsent.length) return location.replace(location.pathname);
      stored = progress.marks_s ?? stored;
      const takenMs = performance.now() - askedMs;
      // A slow answer says little about when it was true.
      if (progress.under_way && (takenMs < 300 || startedMs === null)) startedMs = askedMs + takenMs / 2 - 1000 * progress.elapsed_s;
      over = progress.under_way === false;
    } catch {
      // Presses wait here until the home is back.
    }
    await sleep(stage === "recording" ? 200 : 1000);
  }
}

if (stage === "recording") {
  // A touch counts as it lands. A click with no pointer is a key's.
  byId("swallow").addEventListener("pointerdown", markSwallow);
  byId("swallow").addEventListener("click", (event) => event.detail || markSwallow());
  byId("undo").addEventListener("click", () => marks().length && queue({ at_s: Math.max(...marks()), undo: 1 }));
  setInterval(drawPrompt, 100);
  navigator.wakeLock?.request("screen").catch(() => {});
}
if (stage !== "failed") followRecording();
