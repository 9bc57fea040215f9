const FORMULA_START = /^[\s"]*[=+\-@]/;

/**
 * Text as one CSV cell that no spreadsheet takes for a formula. By its locale a spreadsheet also starts a cell after
 * `;` or a tab, and reads full-width signs as signs.
 */
export function csvCell(text: string): string {
  const parts = text.split(/(?<=[;\t\r\n])/);
  const inert = parts.map((part) => (FORMULA_START.test(part.normalize('NFKC')) ? `'${part}` : part)).join('');
  return /[",;\t\r\n]/.test(text) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
