"""What the statements of a hook do to the rows of tables.

sqlglot parses few of these statements, so they are told apart by their keywords. Only a statement
that is listed here is harmless.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.hooks import THIS, UNKNOWN, VAR_END

# Options of a session that change how a query runs, and not what it gives.
HARMLESS_OPTION = re.compile(
    r"query_(?:tag|group|band|label)|application_name|log_\w+|client_min_messages|nocount"
    r"|\w*(?:timeout|_mem|memory|threads|workers|parallel|concurrency|_cost|cache|spill)\w*"
    r"|enable_(?:\w*scan|\w*join|nestloop|sort|hashagg|progress_bar)|jit|synchronous_commit"
    r"|temp_\w+|preserve_insertion_order|s3_\w+|wlm_\w+|query_max_\w+|join_distribution_type"
    r"|max_(?:execution_time|bytes_before_\w+|partitions_per_insert_block)|xact_abort"
    r"|(?:task_)?(?:scale_writers\w*|(?:min_|max_)?writer_count)|writer_(?:scaling_\w+|min_size)"
    r"|index_granularity\w*|allow_nullable_key|storage_policy|mutations_sync"
    r"|spark\.sql\.(?:shuffle|adaptive|autobroadcast)[\w.]*|spark\.databricks\.delta\.optimize\S*"
)

# The patterns read a statement's words, with `'` for a string and a dotted name as one word.
_OBJECT = r"(?:(?:materialized|dynamic|external|iceberg|transient|temp|temporary|secure) )*"
_TABLE = rf"{_OBJECT}(?:table|view) (?:if (?:not )?exists )?(?:only )?"
_HARMLESS = re.compile(
    r"(?:grant|revoke|deny|comment|analy[sz]e|vacuum|reindex|cluster|checkpoint|lock|msck"
    r"|show|describe|list|install|load(?= \S+$)|attach|unload|export data|remove|rm|use warehouse"
    r"|refresh table|(?:un)?cache table(?= \S+$)"
    r"|optimize(?!.* deduplicate)|(?:create|update|collect|compute|drop) stat(?:istic)?s"
    r"|(?:create (?:\w+ ){0,3}|drop |alter )index(?!.* ignore_dup_key)"
    r"|create (?:or replace )?(?:temp |temporary |persistent )?"
    r"(?:schema|database|function|macro|procedure|extension|secret|sequence|stage|stream|role|tag)"
    r"|alter (?:warehouse|default privileges)|copy (?:\S+|\( select .* \)) to|copy into [@']"
    r")(?: .*|(?<=@).*)?"
    r"|(?:begin|start|commit|end)(?: transaction| work)?"
)
_SETS_OPTION = re.compile(
    r"(?:alter session (?:un)?set|(?:re)?set(?: session| local)?|pragma) (.*)"
)
_ALTERS = re.compile(rf"alter (?:{_TABLE}|{UNKNOWN} (?:if exists )?)(\S+) (?:on cluster \S+ )?(.*)")
# Properties of a table or a view that say how it is laid out or labelled.
_HARMLESS_PROPERTY = (
    r"(?:partitioned_by|partitioning|sorted_by|bucketed_by|bucket_count|extra_properties"
    r"|checkpoint_interval|change_data_feed_enabled|fillfactor)"
)
_HARMLESS_ACTION = re.compile(
    r"(?:add (?:constraint|primary key|foreign key|unique|check|index|search optimization)"
    r"|drop (?:constraint|primary key|foreign key|index|search optimization|clustering key)"
    r"|owner to|cluster (?:by|on)|(?:resume|suspend) recluster|replica identity|rebuild"
    r"|alter (?:compound )?(?:sortkey|distkey|diststyle)|execute optimize|(?:un)?set tblproperties"
    r"|(?:(?:alter|modify|change) (?:column )?\S+ )?(?:(?:un)?set )?"
    r"(?:tags?|comment|not null|statistics|options (?=\( (?:description|labels)\b)(?!.*expiration))"
    r"|set (?:change_tracking|data_retention_time_in_days|secure|(?:un)?logged|\( fillfactor)"
    r"|\S+ = '$"  # one more tag
    r") ?.*"
)
_WRITES = re.compile(
    r"(?:insert (?:or \w+ )?(?:overwrite )?(?:into )?(?:table )?|merge (?:into )?|update (?:only )?"
    rf"|delete (?:from )?|truncate (?:table )?|copy (?:into )?|(?:drop|alter|refresh) {_TABLE}"
    rf"|create (?:or replace )?{_TABLE})(\S+)(?: (.*))?"
)
# T-SQL needs no semicolon between two statements.
_HOLDS_A_WRITE = re.compile(
    r" (?:(?:insert|merge) into|delete (?:\S+ )?from|update \S+ set|(?:truncate|alter) table|exec) "
)
_NAMES_MORE_TARGETS = re.compile(r"(?:,|rename|swap|exchange|cascade)(?: .*)?")
_COPIES_ITSELF = re.compile(
    rf"create (?:or replace )?(?:snapshot )?{_TABLE}\S+ "
    rf"(?:(?:deep |shallow )?clone|copy|as select \* from) {re.escape(THIS)}(?: copy grants)?"
)
_CREATES = re.compile(
    r"create (?:or replace )?(?:(?:local|temp|temporary|transient|unlogged|secure) )*"
    r"(?:table|view) (\S+) (?:(?:security (?:definer|invoker)|copy grants|comment (?:= )?'"
    r"|(?:cluster|partition|partitioned) by \( [^()]* \)) )*"
    r"(?:with \( (?P<properties>.*) \) )?as (?:(\S+)|\( (\S+) \))"
)
_CALLS = re.compile(r"(?:call|exec|execute|select) (\S+)(?: .*)?")
_PLAIN_BEFORE_BRACKET = ("count", "min", "max", "sum", "avg", "coalesce", "cast", "from", "in")


class Write(NamedTuple):
    """A statement that is not known to be harmless."""

    words: tuple[str, ...]
    tables: tuple[str, ...]  # the dotted names of those that it may change
    is_understood: bool  # it changes nothing else

    @property
    def is_backup(self) -> bool:
        """Whether it copies `{{ this }}` whole, which wherever it lands leaves those rows alone."""
        return _COPIES_ITSELF.fullmatch(" ".join(self.words)) is not None


def writes(sql: str, dialect: Dialect, harmless_calls: Collection[str] = ()) -> Iterator[Write]:
    try:
        stated = [*statements(sql, dialect)]
    except SqlglotError:
        yield Write((), tuple(re.findall(r"[\w.$]+", sql.lower())), is_understood=False)
        return
    for words, strings in stated:
        text = " ".join(words)
        called = _CALLS.fullmatch(text)
        if _is_harmless(words, text) or (called and _is_among(called[1], harmless_calls)):
            continue
        found = _WRITES.fullmatch(text)
        rest = (found[2] or "") if found else ""
        # In T-SQL's `delete t from orders t`, the first name is an alias.
        is_alias = found and "." not in found[1] and found[1] in rest.split()
        is_alone = not (_NAMES_MORE_TARGETS.fullmatch(rest) or _HOLDS_A_WRITE.search(f" {rest}"))
        if found and is_alone and not is_alias:
            table = found[1].removesuffix(VAR_END)
            yield Write(words, (table,), is_understood=table not in ("all", "first"))
        else:
            quoted = re.findall(r"[\w.$]+", re.sub(r'["`]', "", " ".join(strings).lower()))
            yield Write(words, (*words, *quoted), is_understood=False)


def creates_plainly(words: tuple[str, ...], table: str, query: str) -> bool:
    """Whether a statement gives a table or a view just the rows of a query. Each is one word.

    >>> creates_plainly(tuple("create table t with ( location = ' ) as ( q )".split()), "t", "q")
    True
    """
    found = _CREATES.fullmatch(" ".join(words))
    if not found or (found[1], found[3] or found[4]) != (table, query):
        return False
    stated = found["properties"] or ""
    if -1 in accumulate((word == "(") - (word == ")") for word in stated.split()):
        return False  # another clause stands between two pairs of brackets
    properties = _actions(stated) if stated else []
    return all(re.match(rf"(?:{_HARMLESS_PROPERTY}|location) = ", each) for each in properties)


def _is_among(name: str, calls: Collection[str]) -> bool:
    return any(f".{name}".endswith(f".{call.lower()}") for call in calls)


def _is_harmless(words: tuple[str, ...], text: str) -> bool:
    if _HOLDS_A_WRITE.search(text):
        return False
    if words[0] == "select":
        called = (a for a, b in pairwise(words) if b == "(" and a[0].isalpha())
        return "into" not in words and all(name in _PLAIN_BEFORE_BRACKET for name in called)
    if option := _SETS_OPTION.fullmatch(text):
        names = re.findall(r"(?:^|, )(\S+)|(\S+) =", option[1])
        return all(HARMLESS_OPTION.fullmatch("".join(name).lstrip("@")) for name in names)
    if altered := _ALTERS.fullmatch(text):
        if (stated := altered[2].removeprefix("set properties ")) != altered[2]:
            return all(re.match(f"{_HARMLESS_PROPERTY} = ", each) for each in _actions(stated))
        return all(map(_HARMLESS_ACTION.fullmatch, _actions(altered[2])))
    return _HARMLESS.fullmatch(text) is not None


def _actions(text: str) -> list[str]:
    """
    >>> _actions("add unique ( a , b ) , drop c")
    ['add unique ( a , b )', 'drop c']
    """
    actions, depth = [list[str]()], 0
    for word in text.split():
        depth += (word in ("(", "[")) - (word in (")", "]"))
        if word == "," and depth == 0:
            actions.append([])
        else:
            actions[-1].append(word)
    return [" ".join(action) for action in actions]


def statements(sql: str, dialect: Dialect) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """The words of each statement, and the contents of its strings."""
    for is_end, run in groupby(_tokens(sql, dialect), lambda t: t[0] == TokenType.SEMICOLON):
        words: list[str] = []
        strings: list[str] = []
        for kind, text in () if is_end else run:
            if kind.name.endswith("STRING"):
                words.append("'")
                strings.append(text)
            elif words and (kind == TokenType.DOT or words[-1].endswith((".", "@"))):
                words[-1] += text.lower()
            else:
                words += [text.lower()] if kind == TokenType.IDENTIFIER else text.lower().split()
        if words:
            yield tuple(words), strings


def _tokens(sql: str, dialect: Dialect) -> Iterator[tuple[TokenType, str]]:
    """sqlglot takes all that follows a word such as CALL or OPTIMIZE for one string."""
    commands, previous = dialect.sqlglot.tokenizer_class.COMMANDS, None
    for token in dialect.sqlglot.tokenize(sql):
        if previous in commands and token.token_type == TokenType.STRING:
            yield from _tokens(token.text, dialect)
        else:
            yield token.token_type, token.text
        previous = token.token_type
