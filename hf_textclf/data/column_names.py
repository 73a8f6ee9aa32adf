"""The usual names of text and label columns, and of splits."""

import re

from hf_textclf.data.options import ReadOptions, column_choices, spelled_character
from hf_textclf.text.values import name_key, split_camel_case

SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev", "eval"),
    "test": ("test", "testing"),
}
DELIMITERS = "\t,;|"
# A column with one of these names wins over the other known names beside it.
BEST_TEXT_NAMES = frozenset({"text", "texts", "文本"})
BEST_LABEL_NAMES = frozenset({"label", "labels", "标签", "標籤"})


def _names(spaced: str) -> frozenset[str]:
    return frozenset(spaced.split())


TEXT_NAMES = BEST_TEXT_NAMES | _names(
    "sentence sentences review reviews comment comments content message messages tweet tweets body document title "
    "headline description question query utterance phrase abstract article feedback sms post summary input "
    "premise hypothesis answer passage "
    "texte texto testo tekst satz frase kommentar commentaire comentario текст "
    "内容 內容 评论 評論 正文 句子 标题 標題 问题 描述 评论内容 评价内容 文本内容 テキスト 本文 텍스트"
)
LABEL_NAMES = BEST_LABEL_NAMES | _names(
    "class classes category categories target sentiment tag tags intent topic topics polarity emotion rating score "
    "stars y klasse kategorie classe catégorie étiquette etiqueta clase categoría categoria rótulo метка класс "
    "类别 類別 分类 分類 类型 情感 情绪 意图 评分 情感倾向 ラベル カテゴリ 라벨"
)
AMOUNT_NAMES = _names("score rating stars value amount price similarity relatedness probability 评分")
BOOLEANS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}
ID_NAMES = _names("id idx index uid uuid guid no unnamed 编号 序号")
_QUALIFIERS = _names("customer user product full raw clean cleaned original news name true gold")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name_key(split_camel_case(name)))


def is_id_name(name: str) -> bool:
    return not ID_NAMES.isdisjoint(_words(name))


def is_named(name: str, known: frozenset[str]) -> bool:
    """Whether a column's name ends in a `known` word, as 'comment_text' does. 'nice review' is a text, not a name."""
    if not could_be_name(name):
        return False
    words = _words(name)
    if not words or words[-1] not in known:
        return False
    return " " not in name.strip() or all(word in TEXT_NAMES | LABEL_NAMES | _QUALIFIERS for word in words)


def could_be_name(cell: str) -> bool:
    """Whether a cell is short and plain enough to be a column name."""
    cell = cell.strip()
    return len(cell.encode()) <= 40 and len(cell.split()) <= 3 and not re.search(r"[,;|!?，。！？]|\.$", cell)


def is_column_name(cell: str, options: ReadOptions) -> bool:
    """Whether this is a usual name of a text, label or id column, or one that the user asked for."""
    given = [options.text_column, options.text_pair_column, options.label_column, options.weight_column]
    given += [options.group_column, options.time_column]
    asked = [name for columns in given if columns is not None for name in (str(columns), *column_choices(columns))]
    asked += [*options.as_trained.get("text", []), *options.as_trained.get("text_pair", [])]
    if any(name_key(cell) == name_key(name) for name in asked if not name.isdecimal()):
        return True
    return is_named(cell, TEXT_NAMES) or is_named(cell, LABEL_NAMES) or name_key(cell) == "id"


def find_name(choice: str, names: list[str]) -> str | None:
    """Find the column or sheet that the user means by a name, in any letter case, or by a position."""
    alike = [name for name in names if name_key(name) == name_key(choice)]
    return (
        choice if choice in names else next(iter(alike or (names[int(choice) :] if choice.isdecimal() else [])), None)
    )


def evident_delimiter(head: str, options: ReadOptions) -> str | None:
    """The delimiter that the user named, that stands between known column names, or a tab on most lines."""
    if options.delimiter:
        return spelled_character(options.delimiter)
    lines = [line for line in head.split("\n") if line.strip()]
    for delimiter in DELIMITERS if lines else "":
        cells = [cell.strip('"') for cell in lines[0].split(delimiter, 1000)]
        known = [is_column_name(cell, options) for cell in cells]
        like_names = all(could_be_name(cell) and not cell.startswith(" ") for cell in cells)  # unlike "Review, please"
        if len(cells) > 1 and (sum(known) > 1 or (any(known) and like_names)):
            return delimiter
    return "\t" if sum("\t" in line.lstrip() for line in lines) > max(1, 0.75 * len(lines)) else None
