// The browser's part of persisting a page's state: history entries and plot zoom.
// Streamlit's HTML sanitiser removes this whole script if any text in it resembles a tag.

// Streamlit pushes a history entry for every URL change. Push one only if the page or an existing
// query parameter other than `choices` changes.
history.pushState = (state, title, url) => {
  const [oldUrl, newUrl] = [new URL(location.href), new URL(url, location.href)];
  const isChanged = ([name, value]) =>
    name !== "choices" && (newUrl.searchParams.get(name) ?? value) !== value;
  if (oldUrl.pathname !== newUrl.pathname || [...oldUrl.searchParams].some(isChanged)) {
    History.prototype.pushState.call(history, state, title, url);
  } else if (newUrl.search) {
    history.replaceState(state, title, url);
  }
};

/** Restore the axis ranges of `plot`, which Streamlit recreates whenever its data changes. */
function persistZoom(plot) {
  const getStorageKey = () => `zoom ${plot.layout.uirevision}`;
  const serialiseZoom = () =>
    JSON.stringify(Object.fromEntries(
      ["xaxis", "yaxis"].filter((axis) => !plot.layout[axis].autorange)
        .map((axis) => [`${axis}.range`, plot.layout[axis].range]),
    ));
  const restoreZoom = () => {
    const zoom = sessionStorage.getItem(getStorageKey());
    if (zoom && zoom !== "{}" && zoom !== serialiseZoom()) plotly.relayout(plot, JSON.parse(zoom));
  };
  plot.on("plotly_relayout", () => sessionStorage.setItem(getStorageKey(), serialiseZoom()));
  plot.on("plotly_react", restoreZoom);
  restoreZoom();
}

const observedPlots = new WeakSet();
let plotly; // Streamlit's instance. Exporting an SVG replaces `globalThis.Plotly` with another.
globalThis.plotObserver ??= new MutationObserver(() => {
  /** @type {any[]} */
  const plots = [...document.querySelectorAll(".js-plotly-plot")];
  for (const plot of plots) {
    if (plot.layout?.uirevision && !observedPlots.has(plot)) {
      plotly ??= globalThis.Plotly;
      observedPlots.add(plot);
      persistZoom(plot);
    }
  }
});
globalThis.plotObserver.observe(document.body, { childList: true, subtree: true });
