import stringWidth from 'fast-string-width';

/**
 * Lines up rows of cells in columns. It measures terminal cells, so wide characters and colours do not shift a column.
 * Columns are aligned to the left, unless `alignsRight`.
 */
export function layOutTable(
  rows: readonly (readonly string[])[],
  alignsRight: (column: number) => boolean = () => false,
): string[] {
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => stringWidth(row[column]))));
  const padded = (cell: string, column: number): string => {
    const spaces = ' '.repeat(widths[column] - stringWidth(cell));
    return alignsRight(column) ? spaces + cell : cell + spaces;
  };
  return rows.map((row) => row.map(padded).join('  ').trimEnd());
}
