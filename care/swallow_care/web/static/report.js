"use strict";

document.getElementById("print").onclick = () => print();

// It holds a resident's name, so it goes when the device locks.
setInterval(async () => {
  const response = await fetch("/live.json").catch(() => null);
  if (response?.status === 401) location.replace("/login");
}, 2000);
