// The events, best first, and those of them that fit the search and the time.

import { data, latLng, rowsOf } from "data";
import { projected } from "map";
import { overlaps, state } from "state";

// Case, accents and the marks of hashtags and mentions do not count.
export const fold = (text) => text.normalize("NFKD").replace(/[\p{M}#@]/gu, "").toLowerCase();

const events = (data.events ? rowsOf({ ...data.events, ...projected(data.events) }) : []).map((event, row) => ({
  ...event,
  rank: row + 1,
  start: new Date(event.start),
  end: new Date(event.end),
  position: latLng(data.events, row),
  title: event.place_name ?? event.keywords[0] ?? "Unnamed place",
  words: fold([event.place_name, ...event.keywords].join(" ")),
}));

export const searchWords = () => fold(state.search).split(/\s+/).filter(Boolean);

export function matchingEvents() {
  const words = searchWords();
  return events.filter((event) => words.every((word) => event.words.includes(word)));
}

// A search looks through all dates.
export const foundEvents = () =>
  searchWords().length ? matchingEvents() : events.filter((event) => overlaps(event.first, event.stop, state.listedTime));

export const listedEvents = () => foundEvents().slice(0, state.listed);
