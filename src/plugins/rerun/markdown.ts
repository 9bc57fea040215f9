// The viewer's text panels, which wrap and scroll, so that no name in them is cut.
import { type Cells, DATA } from './encoder/components.js';

/** Escapes a user's text so that it is not interpreted as Markdown. */
export function plainMarkdown(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/[!-/:-@[-`{-~]/g, '\\$&');
}

/** One paragraph, with a line break after each line. */
export function markdownLines(lines: string[]): string {
  return lines.join('\\\n');
}

export function markdownCells(...paragraphs: string[]): Cells[] {
  const { text, media_type: mediaType } = DATA.TextDocument;
  return [text.of(paragraphs.join('\n\n')), mediaType.of('text/markdown')];
}
