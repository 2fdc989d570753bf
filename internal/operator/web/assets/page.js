// The server draws the page; this fetches it again and swaps it in.
async function refresh() {
  const lost = document.getElementById("lost");
  // A swap would drop the selection of someone who is copying an error.
  if (!document.hidden && getSelection().isCollapsed) {
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
      if (fresh) document.querySelector("main").replaceWith(fresh);
      lost.hidden = Boolean(fresh);
    } catch {
      lost.hidden = false;
    }
  }
  setTimeout(refresh, 1000);
}

setTimeout(refresh, 1000);
