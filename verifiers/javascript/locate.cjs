// The extent of the call that defines a test. Runners give only one position in it, and no parser can be assumed.
'use strict';
const { createHash } = require('crypto');
const { readFileSync } = require('fs');

const COMMENT = /\/\/.*|\/\*[^]*?\*\//;
const STRING = /'(?:\\[^]|[^'\\\n])*'|"(?:\\[^]|[^"\\\n])*"/;
const REGEX = /\/(?<=(?:[(,=:[!&|?{;]|=>|\breturn)\s*\/)(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n[])+\//;
const CODE = new RegExp(`${COMMENT.source}|${STRING.source}|${REGEX.source}|[(){}\`]`, 'g');
const TEMPLATE = /\\[^]|\$\{|`/g;
const IMPORT = /\bimport\s([\w$\s{},*]+?)\bfrom\b|\b(?:const|let|var)\s([\w$\s{},:]+)=\s*(?:require|await import)\(/g;
const BARE_ARGUMENT = /(?<=[(,]\s*)[\w$][\w$.]*(?=\s*[,)])/g;
const OPENERS = { ')': ['('], '}': ['{', '${'], '`': ['`'] };

// Maps the offset of each bracket and backtick to that of its partner.
function pairBrackets(text) {
  const partners = new Map();
  const open = [];
  for (let offset = 0; ; ) {
    const pattern = open.at(-1)?.[0] === '`' ? TEMPLATE : CODE;
    pattern.lastIndex = offset;
    const match = pattern.exec(text);
    if (!match) return partners;
    offset = pattern.lastIndex;
    if (OPENERS[match[0]]?.includes(open.at(-1)?.[0])) {
      const { index } = open.pop();
      partners.set(index, match.index).set(match.index, index);
    } else if (['(', '{', '${', '`'].includes(match[0])) {
      open.push(match);
    }
  }
}

class Source {
  constructor(path) {
    this.text = readFileSync(path, 'utf8');
    this.partners = pairBrackets(this.text);
    this.lineStarts = [0, ...[...this.text.matchAll(/\n/g)].map((match) => match.index + 1)];
  }

  // The whole chain around a position, so that the table of `test.each(table)(title, body)` is part of it.
  #extent({ line, column }) {
    const { text, partners, lineStarts } = this;
    let start = Math.min(lineStarts[line - 1] + column - 1, lineStarts[line] ?? text.length);
    if (partners.get(start) < start) start += 1;
    let end = start;
    const link = /[\w$.\s]*(?:<[^()]*>)?[(`]/y;
    for (link.lastIndex = end; link.test(text) && partners.get(link.lastIndex - 1) > end; link.lastIndex = end) {
      end = partners.get(link.lastIndex - 1) + 1;
      if (!/[(`.]/.test(text[end] ?? '')) break;
    }
    if (end === start) return undefined;
    for (;;) {
      if (partners.get(start - 1) < start - 1 && text[start - 1] !== '}') start = partners.get(start - 1);
      else if (/[\w$.]/.test(text[start - 1] ?? '')) start -= 1;
      else break;
    }
    return [start, end];
  }

  // Its lines, and a key that is made from its text: BASE's version of the file has the same test on other lines.
  callAt(position) {
    const [start, end] = this.#extent(position) ?? [];
    if (!end) return undefined;
    const call = this.text.slice(start, end);
    const occurrence = this.text.slice(0, start).split(call).length;
    const key = `${createHash('sha256').update(call).digest('hex').slice(0, 12)}-${occurrence}`;
    const lineOf = (offset) => this.lineStarts.findLastIndex((lineStart) => lineStart <= offset) + 1;
    return { key, first: lineOf(start), last: lineOf(end - 1) };
  }

  // An argument of the call that is an imported name, or a member of one, and nothing more.
  importedArgumentAt(position) {
    const imported = [...this.text.matchAll(IMPORT)].flatMap((match) => (match[1] ?? match[2]).split(/[^\w$]+/));
    const [start, end] = this.#extent(position) ?? [];
    let outline = '';
    for (let offset = start, depth = 0; offset < end; offset++) {
      const partner = this.partners.get(offset);
      if (partner < offset) depth -= 1;
      outline += depth <= 1 && !(depth === 1 && partner !== undefined) ? this.text[offset] : '#';
      if (partner > offset) depth += 1;
    }
    return outline.match(BARE_ARGUMENT)?.find((argument) => imported.includes(argument.split('.')[0]));
  }
}

module.exports = { Source };
