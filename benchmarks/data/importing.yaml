# Model-labelled. Keys are line numbers in ../shared/prose/skills.jsonl.

# A random 60 of the files without step_titles: the first step's line and the number of steps,
# or null if the file has no single sequence of steps.
structure:
  2: [49, 4]
  6: [26, 3]
  13: null
  15: null
  19: null
  22: null
  24: [38, 5]
  30: [12, 5]
  31: [12, 5]
  32: [8, 8]
  33: [13, 5]
  35: [17, 5]
  39: null
  40: null
  41: [18, 3]
  46: null
  48: [15, 5]
  53: null
  56: [17, 4]
  58: null
  59: [21, 6]
  61: [107, 2]
  63: [17, 8]
  64: [7, 2]
  69: null
  72: null
  75: null
  76: null
  81: null
  82: null
  85: null
  86: [12, 11]
  91: null
  92: [108, 4]
  93: [18, 11]
  94: null
  98: [12, 3]
  100: null
  102: null
  104: [33, 4]
  105: null
  106: null
  107: null
  120: null
  122: null
  123: null
  125: [14, 7]
  126: [29, 7]
  132: null
  134: null
  138: null
  142: null
  143: null
  145: [14, 6]
  146: null
  152: [12, 6]
  153: [16, 4]
  156: [17, 7]
  157: null
  159: [12, 6]

# Every suggestion, as [key, line]. It is right if that line tells the agent to follow such a rule.
suggestions:
  approval:
    right: [[1, 28], [9, 41], [46, 22], [48, 56], [54, 42], [64, 11], [69, 79], [78, 114], [112, 236]]
    wrong: [[8, 320], [51, 9]]
  for-each:
    right: [[3, 27], [41, 43], [48, 44], [56, 30], [64, 13], [67, 6], [74, 52], [75, 347], [80, 34], [101, 74], [110, 36], [110, 64], [110, 92], [112, 156], [115, 323], [116, 73], [117, 49], [122, 76]]
    wrong: [[56, 26]]
  parallel:
    right: [[2, 66], [35, 58], [50, 115]]
    wrong: [[31, 39], [87, 95]]
  repeat:
    right: [[7, 117], [8, 128], [31, 130], [37, 45], [44, 14], [48, 56], [57, 19], [59, 26], [62, 50], [119, 206], [134, 17]]
    wrong: []
  skill:
    right: [[1, 32], [3, 37], [7, 177], [12, 163], [37, 134], [41, 64]]
    wrong: [[75, 96]]
  tests:
    right: [[2, 84], [4, 16], [8, 118], [9, 123], [18, 158], [20, 56], [20, 138], [24, 39], [29, 78], [63, 44]]
    wrong: [[12, 51], [121, 15], [145, 87]]
