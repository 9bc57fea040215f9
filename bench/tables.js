export function median(results, key) {
  const sorted = results.map((result) => result[key]).sort((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

/** The median and the range. Empty for a figure that the results do not have. */
export function spread(results, key, digits) {
  const all = results.map((result) => result[key]);
  if (all.includes(undefined)) return '';
  const [middle, least, most] = [median(results, key), Math.min(...all), Math.max(...all)].map((it) =>
    it.toFixed(digits),
  );
  return `${middle} (${least} to ${most})`;
}

export function printTable(header, rows) {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n${lines.join('\n')}`);
}
