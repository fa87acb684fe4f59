// What the page shows, as packing.py packed it. Every column arrives as a typed array, or a list of strings.

const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array };

async function inflate(base64) {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
}

async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return Promise.all(value.map(unpack));
  if (value.packed === "json") return (await inflate(value.bytes)).json();
  if (value.packed) return new ARRAYS[value.packed](await (await inflate(value.bytes)).arrayBuffer());
  const parts = await unpack(Object.values(value));
  return Object.fromEntries(Object.keys(value).map((key, at) => [key, parts[at]]));
}

export const data = await unpack(JSON.parse(document.getElementById("data").textContent));

export const latLng = (points, row) => L.latLng(points.lat[row] / data.perDegree, points.lon[row] / data.perDegree);

export function rowsOf(columns) {
  const entries = Object.entries(columns);
  return Array.from(entries[0][1], (_, row) => Object.fromEntries(entries.map(([name, values]) => [name, values[row]])));
}

// For each shape, its lines or rings.
export function shapesOf(paths) {
  const shapes = Array.from({ length: paths.shapes }, () => []);
  let [at, lat, lon] = [0, 0, 0];
  paths.shape.forEach((shape, path) => {
    const points = [];
    for (const end = at + paths.size[path]; at < end; at++) {
      lat += paths.lat[at];
      lon += paths.lon[at];
      points.push(L.latLng(lat / data.perDegree, lon / data.perDegree));
    }
    shapes[shape].push(points);
  });
  return shapes;
}
