sandboxctl_library(supervisor upkeep project tasks tiers dependencies audit certificates credentials gateway Threads::Threads)
# No sandbox may replace one of them.
target_compile_definitions(supervisor PRIVATE
                           SANDBOXCTL_PROGRAMS="$<JOIN:$<TARGET_PROPERTY:programs,MANUALLY_ADDED_DEPENDENCIES>,:>")
