sandboxctl_library(jsonrpc base Boost::json ${RE2_LIBRARY})

# What only reads and writes messages has no use for RE2.
set_source_files_properties(json.cc json_writer.cc message.cc lines.cc PROPERTIES UNITY_GROUP messages)
set_source_files_properties(pattern.cc schema.cc schema_check.cc PROPERTIES UNITY_GROUP schemas)
set_target_properties(jsonrpc PROPERTIES UNITY_BUILD_MODE GROUP)
