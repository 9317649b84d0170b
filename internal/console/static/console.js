// Live updates, range selection and guards for forms. The server renders all content.

const refreshIntervalMs = 400;

// selection is the drag in progress over a chart, or null.
let selection = null;

// patchAttributes leaves `open`, which the user controls.
function patchAttributes(current, next) {
	for (const { name } of [...current.attributes]) {
		if (name !== "open" && !next.hasAttribute(name)) current.removeAttribute(name);
	}
	for (const { name, value } of next.attributes) {
		if (current.getAttribute(name) !== value) current.setAttribute(name, value);
	}
}

// listKeyedChildren pairs each child with its id, or else with its position after the last id. So a node that is added
// or removed does not move its siblings, which would take their focus.
function listKeyedChildren(parent) {
	let lastID = "";
	let distance = 0;
	return [...parent.childNodes].map((child) => {
		const id = child.getAttribute?.("id");
		if (id) lastID = id;
		distance = id ? 0 : distance + 1;
		return [`${lastID} ${distance} ${child.nodeName}`, child];
	});
}

// patchNode makes current equal to next. It keeps the nodes that both have, with their focus and typed text.
function patchNode(current, next) {
	if (current.nodeType !== Node.ELEMENT_NODE) {
		if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
		return;
	}
	if (current.isEqualNode(next)) return;
	patchAttributes(current, next);
	const unusedByKey = new Map();
	for (const [key, child] of listKeyedChildren(current)) unusedByKey.set(key, child);
	const children = listKeyedChildren(next).map(([key, child]) => {
		const match = unusedByKey.get(key);
		unusedByKey.delete(key);
		if (match) patchNode(match, child);
		return match ?? child;
	});
	for (const unused of unusedByKey.values()) unused.remove();
	let position = current.firstChild;
	for (const child of children) {
		if (child === position) position = position.nextSibling;
		else current.insertBefore(child, position);
	}
}

function isRefreshSuspended() {
	const isFrozen = document.getElementById("freeze")?.checked;
	const isSubmitting = document.querySelector("form[aria-busy]");
	return document.hidden || isFrozen || isSubmitting || selection;
}

async function refreshPage() {
	const response = await fetch(location.href, { signal: AbortSignal.timeout(10_000) });
	const next = new DOMParser().parseFromString(await response.text(), "text/html");
	const main = next.getElementById("main");
	if (!main) throw new Error(`status ${response.status}`);
	if (isRefreshSuspended()) return;
	patchNode(document.getElementById("main"), main);
	patchNode(document.querySelector("header"), next.querySelector("header"));
	document.title = next.title;
	document.body.toggleAttribute("data-live", next.body.hasAttribute("data-live"));
}

async function refreshWhileLive() {
	const offlineNotice = document.getElementById("offline");
	while (document.body.hasAttribute("data-live")) {
		await new Promise((resolve) => setTimeout(resolve, refreshIntervalMs));
		if (isRefreshSuspended()) continue;
		try {
			await refreshPage();
			offlineNotice.hidden = true;
		} catch {
			offlineNotice.hidden = false;
		}
	}
}

function findBucket(chart, clientX) {
	const box = chart.getBoundingClientRect();
	const bucketCount = Number(chart.dataset.bucketCount);
	const bucket = Math.floor(((clientX - box.left) / box.width) * bucketCount);
	return Math.min(Math.max(bucket, 0), bucketCount - 1);
}

// extendSelection draws the selection on every chart, because they share one time axis.
function extendSelection(event) {
	const bucket = findBucket(selection.chart, event.clientX);
	selection.from = Math.min(selection.anchor, bucket);
	selection.to = Math.max(selection.anchor, bucket) + 1;
	drawSelection(selection.from, selection.to, selection.chart.dataset.bucketCount);
}

function drawSelection(from, to, bucketCount) {
	for (const rectangle of document.querySelectorAll("rect.selection")) {
		rectangle.setAttribute("x", `${(100 * from) / bucketCount}%`);
		rectangle.setAttribute("width", `${(100 * (to - from)) / bucketCount}%`);
	}
}

function formatBucketStart(chart, bucket, offsetMs = 0) {
	const time = new Date(Number(chart.dataset.start) + bucket * Number(chart.dataset.bucketSize) + offsetMs);
	return time.toISOString().replace(".000", "");
}

document.addEventListener("pointerdown", (event) => {
	const chart = event.target.closest("svg[data-start]");
	if (!chart || event.button !== 0) return;
	selection = { chart, anchor: findBucket(chart, event.clientX) };
	chart.setPointerCapture(event.pointerId);
	extendSelection(event);
});

document.addEventListener("pointermove", (event) => {
	if (selection) extendSelection(event);
});

document.addEventListener("pointerup", () => {
	if (!selection) return;
	const form = document.getElementById("range");
	form.elements.from.value = formatBucketStart(selection.chart, selection.from);
	form.elements.to.value = formatBucketStart(selection.chart, selection.to, -1000); // the bound includes its whole second
	selection = null;
	form.requestSubmit();
});

document.addEventListener("pointercancel", () => {
	selection = null;
	drawSelection(0, 0, 1);
});

// A form is posted once. The server's actions are idempotent too.
document.addEventListener("submit", (event) => {
	const form = event.target;
	if (form.hasAttribute("aria-busy")) event.preventDefault();
	else if (form.method === "post") form.setAttribute("aria-busy", "true");
});

window.addEventListener("pageshow", () => {
	for (const form of document.querySelectorAll("form[aria-busy]")) form.removeAttribute("aria-busy");
});

document.addEventListener("click", (event) => {
	const button = event.target.closest("button");
	if (button?.hasAttribute("data-back")) history.back();
	if (button?.dataset.copy) {
		const source = document.getElementById(button.dataset.copy);
		getSelection().selectAllChildren(source);
		navigator.clipboard?.writeText(source.textContent); // only HTTPS and loopback have a clipboard
	}
});

refreshWhileLive();
