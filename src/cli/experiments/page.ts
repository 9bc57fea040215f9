// The report's document: one page that needs no network and runs no script. It is built as a DOM, so user text is
// always escaped.
import { parseHTML } from 'linkedom';
import type { Rows } from './table.js';

const SKELETON = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>mnist-train: runs compared</title>
<style>
:root { color-scheme: light dark; font: 16px/1.45 system-ui, sans-serif }
body { max-width: 76rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere }
h1 { font-size: clamp(1.3rem, 4vw, 1.9rem); line-height: 1.25 }
h2 { margin: 2rem 0 .5rem; font-size: 1.25rem }
h3 { margin: 0 0 .5rem; font-size: 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem 1.2rem .3rem 0; text-align: left; vertical-align: top; border-bottom: 1px solid #8884 }
th { overflow-wrap: break-word }
.short { white-space: nowrap }
.text { min-width: 5rem }
.ranking [data-label=status], .ranking [data-label=diverged] { font-weight: bold }
.warning { border-left: 4px solid #e08a00; padding-left: .7rem }
.note { font-size: .85rem; opacity: .8 }
.figures { display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 20rem), 1fr)); align-items: start }
.figures svg { width: 100%; max-width: 34rem; height: auto }
.legend { list-style: none; padding: 0; font-size: .9rem }
.confusions { font-size: .9rem }
.confusions :is(th, td) { padding-right: .7rem }
.matrix { container-type: inline-size }
.matrix table { font-size: min(.9rem, 100cqw / var(--ems)) }
.matrix :is(th, td) { padding: .5em .25em; min-width: 1.4em; text-align: center; vertical-align: middle; border: 1px solid #8882; white-space: nowrap }
.mistakes { display: grid; gap: .7rem; grid-template-columns: repeat(auto-fill, minmax(var(--width), 1fr)); font-size: .8rem }
.mistakes figure { white-space: pre-line }
figure { margin: 0 }
img { display: block; width: 5.2rem; image-rendering: pixelated }
/* On a narrow screen each row of a ranking becomes a card, so that nothing is off the screen. */
@media (max-width: 60rem) {
  .ranking thead { display: none }
  .ranking, .ranking tbody { display: block }
  .ranking tr { display: flex; flex-wrap: wrap; gap: 0 1rem; padding: .5rem 0; border-bottom: 1px solid #8884 }
  .ranking td { padding: 0; border: 0; white-space: normal }
  .ranking td:empty { display: none }
  .ranking td::before { content: attr(data-label) " "; font-size: .8rem; font-weight: normal; opacity: .7 }
  .ranking td:first-child { flex-basis: 100%; font-weight: bold }
}
</style></head><body></body></html>`;

export const { document } = parseHTML(SKELETON);

export function element(tag: string, attributes: Record<string, string>, ...children: (Element | string)[]): Element {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== ''));
  return made;
}

export function note(text: string): Element {
  return element('p', { class: 'note' }, text);
}

/** The first row is the heading. `wraps` says which columns may hold long text. */
export function table([heading, ...rows]: Rows, kind: string, wraps: (heading: string) => boolean): Element {
  const cell = (text: string, column: number): Element =>
    element('td', { 'data-label': heading[column], class: wraps(heading[column]) ? 'text' : 'short' }, text);
  const head = element('tr', {}, ...heading.map((text) => element('th', {}, text)));
  const body = rows.map((row) => element('tr', {}, ...row.map(cell)));
  return element('table', { class: kind }, element('thead', {}, head), element('tbody', {}, ...body));
}
