// Slot numbers and the local times that they stand for. The city's wall clock is handled as if it were UTC.

import { data } from "data";

export const LENGTHS = { slot: 1, day: 6, week: 42 };
const SLOT_MS = 4 * 3600 * 1000;

export const startOf = (slot) => new Date(data.originMs + slot * SLOT_MS);

export const isoDate = (slot) => startOf(slot).toISOString().slice(0, 10);

// The first slot of a date such as 2017-04-22.
export const slotOn = (date) => Math.ceil((Date.parse(date) - data.originMs) / SLOT_MS);

// The slot, day or week that holds a slot.
export function periodAt(slot, unit) {
  const start = Math.floor(slot / LENGTHS[unit]) * LENGTHS[unit];
  return [start, start + LENGTHS[unit]];
}

export const format = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
const DAY = { weekday: "short", day: "numeric", month: "short", year: "numeric" };
const days = format(DAY);
const hours = format({ ...DAY, hour: "2-digit", minute: "2-digit" });

export const describeTimes = (start, end) => hours.formatRange(start, end);

const brief = format({ day: "numeric", month: "short" });
export const describeDay = (slot) => brief.format(startOf(slot));

const dates = format({ day: "numeric", month: "short", year: "numeric" });
export const describeBriefly = (start, end) =>
  dates.format(start) === dates.format(end) ? describeTimes(start, end) : days.formatRange(start, end);

export function describe([start, stop]) {
  const wholeDays = start % LENGTHS.day === 0 && stop % LENGTHS.day === 0;
  if (wholeDays || stop - start > LENGTHS.week) return days.formatRange(startOf(start), startOf(stop - 1));
  return describeTimes(startOf(start), startOf(stop));
}
