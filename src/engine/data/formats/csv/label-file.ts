// Labels in a text file of their own, one sample a row.
import type { Input } from '../../inputs/input.js';
import { LabelCollector } from '../../labels.js';
import type { Contents, Part, ReadRequest } from '../format.js';
import { chooseLabels } from '../table/label-columns.js';
import { columnsOf, idColumn, idsOf } from '../table/table.js';
import { readNarrowTable } from './narrow-table.js';

export async function partOf(input: Input): Promise<Part> {
  return { holds: 'labels', read: (request) => readLabels(input, request) };
}

async function readLabels(input: Input, request: ReadRequest): Promise<Contents> {
  const { where } = input;
  const table = await readNarrowTable(input, request.count);
  const { rows } = table;
  if (table.header) request.note(`row ${rows[0].line} is the first label, below a header`);
  const { columns, labelOf } = chooseLabels(where, table, request);
  const collector = new LabelCollector(where, 'row', rows.length);
  for (const { cells, line } of rows) collector.add(labelOf(cells, `${where}, row ${line}`), line);

  const id = idColumn(
    table,
    columnsOf(table).filter((column) => !columns.includes(column)),
  );
  const ids =
    id === undefined
      ? undefined
      : idsOf(
          table,
          id,
          rows.map(({ cells }) => cells[id]),
        );
  return { labels: collector.finish(), ids };
}
