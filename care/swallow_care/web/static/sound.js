// The chime. A browser keeps a page silent until someone has touched it, and the page then says so.
"use strict";

const CHIME_AGAIN_MS = 30000;
const audio = new AudioContext();
let chimedMs = -Infinity;
let chimedFor = new Set();

function chime(pitches) {
  pitches.forEach((hz, index) => {
    const startS = audio.currentTime + 0.35 * index;
    const tone = new OscillatorNode(audio, { frequency: hz });
    const volume = new GainNode(audio, { gain: 0 });
    volume.gain.setValueAtTime(0.4, startS).exponentialRampToValueAtTime(0.001, startS + 0.9);
    tone.connect(volume).connect(audio.destination);
    tone.start(startS);
    tone.stop(startS + 1);
  });
}

// Each reason is an alert's id, or "silent". A new one chimes at once, and any that lasts chimes again.
function sound(reasons) {
  const blocked = audio.state !== "running";
  document.getElementById("muted").hidden = !blocked || performance.now() < 1500;
  const due = reasons.some((reason) => !chimedFor.has(reason)) || performance.now() - chimedMs > CHIME_AGAIN_MS;
  if (blocked || !reasons.length || !due) return;
  chime(reasons.includes("silent") ? [660, 520, 390] : [660, 880]);
  chimedMs = performance.now();
  chimedFor = new Set(reasons);
}

for (const gesture of ["click", "keyup"]) addEventListener(gesture, () => audio.resume());
