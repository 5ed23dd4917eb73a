// The evaluation: the same report that `casekin evaluate --report` writes.

import { addressWithToken, download, request } from "../api.js";
import { collection } from "../collection.js";
import { fill, h } from "../dom.js";
import { choice } from "../parts/controls.js";
import { columns } from "../parts/filters.js";
import { icon } from "../parts/icons.js";
import { empty, load, loading, whileSaying } from "../parts/states.js";

const REPORT = "evaluation/report";

export function evaluationPage() {
  const [controls, body] = [h("div", { class: "row end" }), h("div", { class: "report" })];
  const about = h("p", {}, "How well each method does on patients that it has not seen.");
  const header = h("header", {}, h("h1", {}, "Evaluation"), about, controls);

  function update(params, signal) {
    const asked = [...params].filter(([name]) => ["label_column", "by"].includes(name));
    const others = columns().filter((column) => !["label", "path"].includes(column));
    const labelled = collection.info.label_column;
    const save = () => whileSaying("Exporting…", () => download(REPORT, asked, "evaluation.html"));
    fill(
      controls,
      choice("Labels from", "label_column", [["", labelled ?? "none"], ...others]),
      choice("Group by", "by", [["", "nothing"], ...others]),
      h("button", { onclick: save }, icon("export"), "Save report"),
    );
    if (!labelled && !params.has("label_column")) {
      const cure = "Choose a column above, or add a table with `casekin index --labels TABLE`.";
      return fill(body, empty("There are no labels to evaluate against", cure));
    }
    const wait = "This can take some minutes. It carries on if you go to another page.";
    return load(body, loading("Evaluating…", wait), signal, async () => {
      // A frame could show neither the wait nor an error. The server keeps what it has worked out.
      await (await request(REPORT, asked, { signal })).blob();
      const src = addressWithToken(REPORT, asked);
      return h("iframe", { title: "The evaluation report", sandbox: true, src });
    });
  }

  return { element: h("div", { class: "page filling" }, header, body), update };
}
