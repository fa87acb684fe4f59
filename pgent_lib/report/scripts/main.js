// Each part starts itself when it is imported. A page has only those for which there is something to show.

import { data } from "data";

// The controls come first, since they set the size of the map.
if (data.slots) for (const part of ["layers", "timeline", "ground", "popup", "standouts"]) await import(part);
if (data.events) await import("event_table");
if (data.evaluation) await import("accuracy");
document.body.dataset.ready = "true";
