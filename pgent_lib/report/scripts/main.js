// Each part starts itself when it is imported. A page has only those for which there is something to show.

import { data } from "data";

if (data.slots) await Promise.all(["timeline", "layers", "ground", "popup"].map((part) => import(part)));
if (data.events) await import("event_table");
if (data.evaluation) await import("accuracy");
document.body.dataset.ready = "true";
