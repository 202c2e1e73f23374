#include "policy/document.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/node.h>  // Without it, clang-tidy takes parser.h's YAML::Node for a slip for ours.
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/text.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

using Kind = Node::Kind;

/// An exception is the only way to stop yaml-cpp's parser. None leaves this file.
struct Refusal : std::exception {
  explicit Refusal(Failure why) : failure(std::move(why)) {}
  Failure failure;
};

Failure too_deep(int line) {
  return fail_at(line, strf("the policy is nested more than {} levels deep", kMaxDepth),
                 "no key needs that many: look for brackets that are never closed");
}

Failure too_many_values(int line, std::string_view when) {
  return fail_at(line,
                 strf("the policy has more than {} values or {} MiB{}", kMaxValues, kMaxExpandedBytes >> 20, when),
                 "use fewer aliases of aliases, and wildcards in place of long lists");
}

/// Builds the tree from the parser's events, and stops at the first that passes a limit. yaml-cpp's own tree would
/// hide repeated keys, and would leave cycles and the cost of aliases to whoever walks it.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string_view text) : text_(text) {}
  Node take_root() { return std::exchange(root_, {}); }

  void OnDocumentStart(const YAML::Mark&) override { anchors_.clear(); }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // The mark of a missing value is at whatever follows, which may be lines further down.
    int line = mark.line + 1;
    std::string_view before = text_.substr(0, static_cast<size_t>(mark.pos));
    for (; !before.empty() && std::string_view(" \n").contains(before.back()); before.remove_suffix(1)) {
      if (before.back() == '\n') --line;
    }
    add({.line = before.ends_with('-') ? line : mark.line + 1}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(mark, tag);
    // Comments may be in any encoding. A value may not, or a denied path would name another file.
    if (!is_utf8(value)) refuse(mark.line + 1, "this line is not UTF-8", "save the file as UTF-8");
    const bool plain = tag == "?";
    if (plain && (value.starts_with("\u201c") || value.starts_with("\u2018"))) {
      refuse(mark.line + 1, "this line has curly quotes, which YAML takes for part of the value",
             "use straight quotes");
    }
    add({.kind = Kind::kScalar,
         .line = mark.line + 1,
         .folded = plain && !on_one_line(mark, value),
         .quoted = !plain,
         .text = value},
        anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end()) {
      refuse(mark.line + 1, "this alias is inside the value that it refers to", "remove the cycle");
    }
    charge(target->second, open_.size(), mark.line + 1);
    Node copy = target->second;
    copy.line = mark.line + 1;
    attach(std::move(copy));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Kind::kList, mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Kind::kMap, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;   ///< In a map: the key that waits for its value.
    std::vector<Node> merged;  ///< In a map: the members that `<<` brings.
  };

  [[noreturn]] static void refuse(int line, std::string_view message, std::string remedy) {
    throw Refusal(fail_at(line, message, std::move(remedy)));
  }

  /// A tag of the author's own, such as `!env`, would otherwise be dropped in silence.
  static void check_tag(const YAML::Mark& mark, const std::string& tag) {
    constexpr std::string_view kCore = "tag:yaml.org,2002:";
    constexpr std::array kHarmless = {"str", "int", "float", "bool", "seq", "map", "merge"};
    if (tag.size() <= 1) return;
    if (tag.starts_with(kCore) && std::ranges::count(kHarmless, std::string_view(tag).substr(kCore.size())) > 0) return;
    refuse(mark.line + 1, strf("the tag '{}' means nothing in a policy", excerpt(tag)),
           "remove it, or put quotes round a value that starts with '!'");
  }

  bool on_one_line(const YAML::Mark& mark, std::string_view value) const {
    // The mark is at the value, or at an anchor just before it.
    const size_t start = std::min(static_cast<size_t>(mark.pos), text_.size());
    return !value.contains('\n') && (!value.contains(' ') || text_.substr(start, value.size() + 256).contains(value));
  }

  /// Counts a value against the limits before it is stored or copied.
  void charge(const Node& node, size_t depth, int line) {
    if (depth > kMaxDepth) throw Refusal(too_deep(line));
    bytes_ += node.key.size() + node.text.size();
    if (++values_ > kMaxValues || bytes_ > kMaxExpandedBytes) {
      throw Refusal(too_many_values(line, anchors_.empty() ? "" : " once its aliases are expanded"));
    }
    for (const Node& child : node.children) charge(child, depth + 1, line);
  }

  void add(Node node, YAML::anchor_t anchor) {
    charge(node, open_.size(), node.line);
    remember(node, anchor);
    attach(std::move(node));
  }

  void remember(const Node& node, YAML::anchor_t anchor) {
    if (anchor == YAML::NullAnchor) return;
    charge(node, 0, node.line);
    anchors_[anchor] = node;
  }

  void open(Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    check_tag(mark, tag);
    Node node{.kind = kind, .line = mark.line + 1};
    charge(node, open_.size(), node.line);
    open_.push_back({std::move(node), anchor});
  }

  void close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    if (!done.merged.empty()) {
      // A key that is written out beats a merged one, and an earlier merged one beats a later.
      std::set<std::string> present;
      for (const Node& member : done.node.children) present.insert(member.key);
      for (Node& member : done.merged) {
        if (present.insert(member.key).second) done.node.children.push_back(std::move(member));
      }
    }
    remember(done.node, done.anchor);
    attach(std::move(done.node));
  }

  static void merge(Collection& into, Node source, int line) {
    if (source.kind != Kind::kMap) refuse(line, "'<<' merges only maps", "write <<: *NAME, where &NAME is on a map");
    std::set<std::string> seen;
    for (Node& member : source.children) {
      if (!seen.insert(member.key).second) {
        refuse(member.line, strf("the key '{}' is repeated", excerpt(member.key)), "keep one");
      }
      into.merged.push_back(std::move(member));
    }
  }

  void attach(Node node) {
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Collection& parent = open_.back();
    if (parent.node.kind == Kind::kList) return parent.node.children.push_back(std::move(node));
    if (!parent.key) {
      if (node.kind != Kind::kScalar) {
        refuse(node.line, "a key here is missing, or is not text",
               "look for a stray comma or a template's {{ }}, and put quotes round a value that holds brackets");
      }
      parent.key = std::move(node);
      return;
    }
    Node key = *std::exchange(parent.key, std::nullopt);
    if (key.text != "<<") {
      node.key = std::move(key.text);
      node.line = key.line;
      parent.node.children.push_back(std::move(node));
    } else if (node.kind == Kind::kList) {
      for (Node& source : node.children) merge(parent, std::move(source), key.line);
    } else {
      merge(parent, std::move(node), key.line);
    }
  }

  std::string_view text_;
  Node root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

/// yaml-cpp reads to the end of the outermost bracket before it reports any event, at some hundred bytes a bracket.
/// This count knows nothing of quotes, so it leaves a wide margin; TreeBuilder applies the exact limits.
Result<> refuse_runaway_brackets(std::string_view text) {
  int line = 1;
  size_t depth = 0;
  size_t marks = 0;
  for (const char c : text) {
    if (c == '\n') ++line;
    if ((c == '[' || c == '{' || c == ',') && ++marks > 2 * kMaxValues) return too_many_values(line, "");
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if ((c == '[' || c == '{') && ++depth > 32 * kMaxDepth) return too_deep(line);
  }
  return {};
}

/// The parser's complaint, in words that say what to look for.
Failure explain_syntax(const YAML::Exception& error, const std::vector<std::string_view>& lines) {
  namespace Message = YAML::ErrorMsg;
  const int last = std::max(1, static_cast<int>(lines.size()) - 1);
  const int line = std::clamp(error.mark.line + 1, 1, last);
  // These faults show only further down, so look back for the line that opens more than it closes.
  const auto opened_at = [&](auto is_unbalanced) {
    for (int number = line; number >= 1; --number) {
      const std::string_view text = lines[static_cast<size_t>(number - 1)];
      if (is_unbalanced(text.substr(0, text.find('#')))) return number;
    }
    return line;
  };
  using std::ranges::count;
  if (error.msg == Message::DOC_IN_SCALAR || error.msg == Message::EOF_IN_SCALAR) {
    return fail_at(opened_at([](auto text) { return count(text, '"') % 2 != 0 || count(text, '\'') % 2 != 0; }),
                   "a quote is opened and never closed", "add the closing quote");
  }
  if (error.msg == Message::END_OF_SEQ_FLOW || error.msg == Message::END_OF_MAP_FLOW) {
    return fail_at(
        opened_at([](auto text) { return count(text, '[') + count(text, '{') > count(text, ']') + count(text, '}'); }),
        "a bracket is not closed, or a comma is missing inside it",
        "close it, and put quotes round any value in it that holds a bracket, a comma or '?'");
  }
  if (error.msg.starts_with(Message::UNKNOWN_ANCHOR) || error.msg == Message::ALIAS_NOT_FOUND ||
      error.msg == Message::CHAR_IN_ALIAS) {
    return fail_at(line, "a value starts with '*', so YAML takes it for an alias, and there is no such anchor",
                   "put quotes round a wildcard, as in \"*.example.com\", or define the anchor further up");
  }
  if (error.msg == Message::UNKNOWN_TOKEN) {
    return fail_at(line, "a character here has a meaning of its own in YAML",
                   "put quotes round a value that holds '?', or that starts with '@', '`' or '%'");
  }
  if (error.msg.starts_with(Message::INVALID_ESCAPE) || error.msg == Message::INVALID_HEX) {
    return fail_at(line, "a backslash between double quotes starts no valid escape", "use single quotes");
  }
  return fail_at(line, strf("this is not valid YAML ({})", error.msg),
                 "check that the indentation lines up with the lines above, that each key ends in ': ', and that a "
                 "value with ': ' in it has quotes");
}

}  // namespace

const Node* Node::find(std::string_view name) const {
  const auto member = std::ranges::find(children, name, &Node::key);
  return member == children.end() ? nullptr : &*member;
}

const Node& Node::operator[](std::string_view name) const {
  static const Node absent;
  const Node* member = find(name);
  return member != nullptr ? *member : absent;
}

Failure fail_at(int line, std::string_view message, std::string remedy) {
  return fail(strf("{}: {}", line, message), std::move(remedy));
}

Result<Node> parse_document(std::string_view text) {
  TRY(refuse_runaway_brackets(text));
  // yaml-cpp lets the end of the input close a quote, which would swallow every rule after it. This marker may not
  // stand inside quotes, so it turns that into an error.
  std::istringstream stream(std::string(text) + "...\n");
  TreeBuilder builder(text);
  Node root;
  try {
    YAML::Parser parser(stream);
    // Empty documents, as after a last "---", are passed over. At a stray comma the parser yields them for ever.
    for (int documents = 1; parser.HandleNextDocument(builder); ++documents) {
      Node next = builder.take_root();
      if (documents > 8) return fail_at(next.line, "this is not valid YAML", "remove the stray comma or '---'");
      if (next.kind == Kind::kNull) continue;
      if (root.kind != Kind::kNull) {
        return fail_at(next.line, "a second YAML document starts here, and a policy is one document",
                       "remove any '---' above this line, and indent it no less than the file's first key");
      }
      root = std::move(next);
    }
  } catch (const Refusal& refusal) {
    return refusal.failure;
  } catch (const YAML::Exception& error) {
    return explain_syntax(error, split(text, '\n'));
  }
  if (root.kind == Kind::kNull) return fail_at(1, "the policy is empty", "`sandboxctl init` writes one to start from");
  return root;
}

}  // namespace sandboxctl::policy
