// The server draws the page. This fetches it again and patches in what has changed, so that selections, focus and scroll stay.

const plots = new Map();

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function plotOptions(chart, width) {
  const axis = { stroke: () => colour("soft"), grid: { stroke: () => colour("line"), width: 1 }, ticks: { show: false } };
  const clock = (seconds, length) => new Date(seconds * 1000).toISOString().slice(11, 11 + length);
  const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 2 });
  return {
    width,
    height: 150,
    padding: [8, 28, 0, 0],
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "UTC"),
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (plot, _least, most) => [0, Math.max(most ?? 0, plot.leastTop ?? chart.top)] } },
    axes: [
      { ...axis, size: 26, space: 70, values: (_plot, times, _axis, _space, step) => times.map((time) => clock(time, step < 60 ? 8 : 5)) },
      { ...axis, size: 44, values: (_plot, values) => values.map((value) => brief.format(value)) },
    ],
    series: [
      { label: "UTC", value: (_plot, time) => (time == null ? "" : clock(time, 8)) },
      ...chart.series.map((series) => ({
        label: series.label,
        value: (_plot, value) => (value == null ? "" : brief.format(value)),
        stroke: () => colour(series.colour),
        fill: () => `${colour(series.colour)}33`,
        width: 2,
        paths: uPlot.paths.stepped({ align: 1 }),
        points: { show: false },
      })),
    ],
  };
}

function drawCharts() {
  for (const [element, plot] of plots) {
    if (!element.isConnected) {
      plot.destroy();
      plots.delete(element);
    }
  }
  for (const element of document.querySelectorAll("[data-chart]")) {
    const chart = JSON.parse(element.dataset.chart);
    const data = [chart.times, ...chart.series.map((series) => series.values)];
    if (!plots.has(element)) plots.set(element, new uPlot(plotOptions(chart, element.clientWidth), data, element));
    const plot = plots.get(element);
    plot.leastTop = chart.top;
    plot.setSize({ width: element.clientWidth, height: plot.height });
    plot.setData(data);
  }
}

function holdsSelection(row) {
  const selection = getSelection();
  return row.querySelector(":checked") || row.contains(document.activeElement) || (!selection.isCollapsed && row.contains(selection.anchorNode));
}

const patching = {
  morphStyle: "innerHTML",
  callbacks: {
    beforeNodeMorphed(old, fresh) {
      if (old.dataset?.chart) old.dataset.chart = fresh.dataset.chart;
      // A tick is for the job as it was then, whatever its row has come to show.
      return !old.matches?.("[data-chart], [data-fixed], :checked ~ [data-as-ticked]");
    },
    // These are the viewer's to set.
    beforeAttributeUpdated: (name) => name !== "open" && name !== "checked",
    // A row that has left a list stays, marked, for as long as someone is using it.
    beforeNodeRemoved(node) {
      const stays = node.matches?.("[data-keeps-rows] > tr") && holdsSelection(node);
      if (stays) node.classList.add("left");
      return !stays;
    },
  },
};

// While the pointer or the keyboard's focus is in a list, its rows keep their places: one that has left stays, marked, and new ones go at the end.
function keepOrderInUse(old, fresh) {
  const underPointer = matchMedia("(hover: none)").matches ? null : old.querySelector("[data-keeps-rows]:hover");
  const list = underPointer ?? old.querySelector("[data-keeps-rows]:has(:is(a, button):focus-visible)");
  const freshList = fresh.querySelector("[data-keeps-rows]");
  if (!list || !freshList) return;
  const byId = new Map([...freshList.children].map((row) => [row.id, row]));
  const asLeft = (row) => Object.assign(row.cloneNode(true), { className: "left" });
  freshList.prepend(...[...list.children].map((row) => byId.get(row.id) ?? asLeft(row)));
}

// The arrow keys go to the same control in the row above or below.
function moveBetweenRows(event) {
  const row = event.target.closest?.("[data-arrows] > tr");
  const other = { ArrowUp: row?.previousElementSibling, ArrowDown: row?.nextElementSibling }[event.key];
  if (!other) return;
  const controlsOf = (one) => [...one.querySelectorAll("a:not([tabindex]), button, [type=checkbox]")];
  const sameWords = controlsOf(other).find((control) => control.textContent === event.target.textContent);
  (sameWords ?? controlsOf(other)[controlsOf(row).indexOf(event.target)] ?? controlsOf(other)[0]).focus();
  event.preventDefault();
}

// A text that changes, such as a counter, moves a selection that ends in it to its start.
function patch(old, fresh) {
  const selection = getSelection();
  const { anchorNode, anchorOffset, focusNode, focusOffset } = selection;
  keepOrderInUse(old, fresh);
  Idiomorph.morph(old, [...fresh.childNodes], patching);
  const hasMoved = selection.anchorOffset !== anchorOffset || selection.focusOffset !== focusOffset;
  if (hasMoved && anchorNode?.isConnected && focusNode?.isConnected) {
    const within = (node, offset) => Math.min(offset, node.length ?? node.childNodes.length);
    selection.setBaseAndExtent(anchorNode, within(anchorNode, anchorOffset), focusNode, within(focusNode, focusOffset));
  }
}

let answeredAt = new Date();

function showLost(isLost) {
  document.body.classList.toggle("lost", isLost);
  document.getElementById("lost").hidden = !isLost;
  document.getElementById("answered").textContent = `${answeredAt.toISOString().slice(11, 19)} UTC`;
  const state = document.getElementById("state");
  if (isLost && state) Object.assign(state, { className: "pill bad", textContent: "no answer" });
}

async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(5000) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!fresh.body.dataset.every) throw new Error("the answer is not this page");
    for (const id of ["trouble", "main"]) patch(document.getElementById(id), fresh.getElementById(id));
    answeredAt = new Date();
    showLost(false);
    drawCharts();
  } catch {
    showLost(true);
  }
}

// A tab that is hidden costs nothing, and catches up as soon as it is shown.
async function keepRefreshing(every) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, every));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    await refresh();
  }
}

drawCharts();
addEventListener("resize", drawCharts);
addEventListener("keydown", moveBetweenRows);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
if (document.body.dataset.every) keepRefreshing(Number(document.body.dataset.every));
