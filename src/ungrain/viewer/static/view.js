// The picture on screen. Each tile keeps its noisy and denoised pixels, so a slider only mixes them again.

const TILE = 256; // pixels; app.py has the same
const DENSITY = devicePixelRatio >= 1.5 ? 2 : 1; // picture pixels to a CSS pixel at zoom 0
const ACTUAL = Math.log2(DENSITY / devicePixelRatio); // the zoom at which a picture pixel is a screen pixel
export const REMOVED_GAIN = 4;

const Tiles = L.GridLayer.extend({
  createTile(coords, ready) {
    const canvas = L.DomUtil.create("canvas");
    canvas.width = canvas.height = TILE;
    canvas.address = `${this.options.address}/${-coords.z}/${coords.x}/${coords.y}`;
    canvas.abandon = new AbortController();
    this.load(canvas).then(() => ready(null, canvas));
    return canvas;
  },

  onAdd(map) {
    this.canvases = new Set();
    this.on("tileunload", ({ tile }) => {
      tile.abandon.abort();
      this.canvases.delete(tile);
    });
    L.GridLayer.prototype.onAdd.call(this, map);
  },

  async load(canvas) {
    this.canvases.add(canvas);
    canvas.done = this.options.settings.done;
    canvas.loading = true;
    try {
      const response = await fetch(canvas.address, { signal: canvas.abandon.signal });
      if (!response.ok) return;
      canvas.columns = Number(response.headers.get("X-Width"));
      canvas.bytes = new Uint8Array(await response.arrayBuffer());
      this.paint(canvas);
    } catch {
      // The tile has left the screen, or the server has stopped, which the progress report tells.
    } finally {
      canvas.loading = false;
    }
  },

  paint(canvas) {
    const { bytes, columns } = canvas;
    if (!bytes) return;
    const { side, settings } = this.options;
    const stride = side === "map" ? 3 : 6;
    const image = new ImageData(columns, bytes.length / stride / columns);
    const out = image.data.fill(255);
    const { strength, chroma } = settings;
    for (let i = 0, o = 0; i < bytes.length; i += stride, o += 4) {
      if (side === "map" || side === "before") {
        for (let c = 0; c < 3; c++) out[o + c] = bytes[i + c];
        continue;
      }
      // As Strength.share_of does.
      const luma = 0.299 * (bytes[i] - bytes[i + 3]) + 0.587 * (bytes[i + 1] - bytes[i + 4]) + 0.114 * (bytes[i + 2] - bytes[i + 5]);
      for (let c = 0; c < 3; c++) {
        const removed = chroma * (bytes[i + c] - bytes[i + c + 3]) + (strength - chroma) * luma;
        out[o + c] = side === "after" ? bytes[i + c] - removed : 128 + REMOVED_GAIN * removed;
      }
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  },
});

export class View {
  settings = { strength: 1, chroma: 1, done: 0 };
  layers = [];
  split = 0.5;

  constructor(element, onZoom) {
    this.map = L.map(element, {
      crs: L.CRS.Simple,
      zoomControl: false,
      attributionControl: false,
      fadeAnimation: false,
      zoomSnap: 0,
      minZoom: -12,
      maxZoom: 5,
      wheelPxPerZoomLevel: 40,
    });
    this.map.on("move resize", () => this.divide(this.split));
    this.map.on("zoomend viewreset", () => {
      const zoom = this.map.getZoom() - ACTUAL;
      element.classList.toggle("enlarged", zoom >= 1);
      onZoom(2 ** zoom);
    });
  }

  // `view` is compare, removed, sigma or error. A picture of the last one's size keeps its zoom and place.
  show(picture, view, stretch) {
    const bounds = L.latLngBounds([-picture.height / DENSITY, 0], [0, picture.width / DENSITY]);
    if (!this.bounds?.equals(bounds)) {
      this.map.setMaxBounds(null).setView(bounds.getCenter(), ACTUAL, { animate: false, reset: true });
      this.bounds = bounds;
    }
    const isMap = view === "sigma" || view === "error";
    const address = `tile/${picture.number}/${isMap ? view : stretch ? "stretched" : "picture"}`;
    const options = { address, bounds, settings: this.settings, tileSize: TILE / DENSITY, minZoom: -12, maxNativeZoom: 0, keepBuffer: 1 };
    const old = this.layers;
    const sides = isMap ? ["map"] : view === "removed" ? ["removed"] : ["after", "before"];
    this.layers = sides.map((side) => new Tiles({ ...options, side }).addTo(this.map));
    // The old layers stay until the new ones cover them, so that nothing flashes.
    const clear = () => old.forEach((layer) => layer.remove());
    this.layers[0].once("load remove", clear);
    this.divide(this.split);
  }

  divide(split) {
    this.split = split;
    const before = this.layers[1]?.getContainer();
    if (!before) return;
    const size = this.map.getSize();
    const { x, y } = this.map.containerPointToLayerPoint([0, 0]);
    before.style.clipPath = `path("M${x - size.x} ${y - size.y}h${size.x * (1 + split)}v${3 * size.y}H${x - size.x}z")`;
  }

  mix(strength, chroma) {
    Object.assign(this.settings, { strength, chroma });
    cancelAnimationFrame(this.mixing);
    this.mixing = requestAnimationFrame(() => this.layers[0]?.canvases.forEach((canvas) => this.layers[0].paint(canvas)));
  }

  // Fetch again the tiles on screen that came when less was denoised. Resolves to whether all were up to date.
  async refresh(done) {
    this.settings.done = done;
    const [layer] = this.layers;
    const stale = [...layer.canvases].filter((canvas) => canvas.done < done);
    await Promise.all(stale.filter((canvas) => !canvas.loading).map((canvas) => layer.load(canvas)));
    return stale.length === 0;
  }

  // The picture's pixel in the middle of the screen.
  get focus() {
    const { lat, lng } = this.map.getCenter();
    return { x: Math.round(lng * DENSITY), y: Math.round(-lat * DENSITY) };
  }

  fit() {
    this.map.fitBounds(this.bounds, { padding: [12, 12], maxZoom: ACTUAL });
  }

  actualSize() {
    this.map.setZoom(ACTUAL);
  }
}
