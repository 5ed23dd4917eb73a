// Taking a query by dropping, pasting or picking files.

import { searchLink } from "./address.js";
import { upload } from "./api.js";
import { collection } from "./collection.js";
import { count } from "./format.js";
import { whileSaying } from "./parts/states.js";

const picker = document.getElementById("picker");
const hint = document.getElementById("drop-hint");

export const pickFiles = () => picker.click();

export function listenForFiles() {
  picker.addEventListener("change", () => {
    searchWith([...picker.files]);
    picker.value = "";
  });
  addEventListener("paste", (event) => searchWith([...event.clipboardData.files]));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    hint.hidden = false;
  });
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) hint.hidden = true;
  });
  addEventListener("drop", async (event) => {
    event.preventDefault();
    hint.hidden = true;
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? filesIn(entry) : item.getAsFile();
    });
    searchWith((await Promise.all(found)).flat());
  });
}

async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((done, fail) => entry.file(done, fail))];
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const batch = await new Promise((done, fail) => reader.readEntries(done, fail));
    if (!batch.length) return files;
    files.push(...(await Promise.all(batch.map(filesIn))).flat());
  }
}

function searchWith(files) {
  if (!files.length) return;
  const what = files.length === 1 ? files[0].name : count(files.length, "file");
  whileSaying(`Reading ${what}…`, async () => {
    if (files.reduce((sum, file) => sum + file.size, 0) > collection.upload_limit) {
      const most = collection.upload_limit / 2 ** 20;
      throw new Error(`The limit is ${most} MB. Use \`casekin search\` for larger files.`);
    }
    location.hash = searchLink({ upload: (await upload(files)).id });
  });
}
