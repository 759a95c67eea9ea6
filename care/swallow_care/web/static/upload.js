// Brings a model in from another computer, in pieces that the server takes.
"use strict";

const PIECE_BYTES = 11400;

addEventListener("change", async ({ target }) => {
  if (target.id !== "model-file" || !target.files.length) return;
  const [file] = target.files;
  const upload = String(Math.random());
  try {
    for (let offset = 0; offset < file.size || !offset; offset += PIECE_BYTES) {
      say("upload", `Sending: ${Math.round((100 * offset) / (file.size || 1))}%`);
      const bytes = new Uint8Array(await file.slice(offset, offset + PIECE_BYTES).arrayBuffer());
      const piece = btoa(String.fromCharCode(...bytes)).replaceAll("+", "-").replaceAll("/", "_");
      await send({ action: "import", upload, offset, size: file.size, piece });
    }
    location.replace(location.pathname);
  } catch (error) {
    say("upload", error.refused ? error.message : "The file did not arrive. Choose it again.");
    target.value = "";
  }
});
