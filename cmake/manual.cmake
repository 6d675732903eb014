# Makes a manual page from its scdoc source and the program's own help, which cannot go stale.
# Usage: cmake -DPROGRAM=... -DSOURCE=... -DPAGE=... -DSCDOC=... -P cmake/manual.cmake

cmake_minimum_required(VERSION 3.20)

# Sets 'variable' to the help that the further arguments ask for, as a literal block.
function(read_help variable)
  execute_process(COMMAND ${PROGRAM} ${ARGN} --help OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\\\" text "${text}")
  string(REPLACE "`" "\\`" text "${text}")
  set(${variable} "```\n${text}```\n" PARENT_SCOPE)
endfunction()

read_help(HELP)
string(REGEX MATCHALL "\n  [a-z][a-z-]*" commands "${HELP}")
list(TRANSFORM commands STRIP)
list(REMOVE_DUPLICATES commands)
foreach(command IN LISTS commands)
  read_help(block ${command})
  string(APPEND COMMANDS "## ${command}\n\n${block}\n")
endforeach()

configure_file(${SOURCE} ${PAGE}.scd @ONLY)
execute_process(COMMAND ${SCDOC} INPUT_FILE ${PAGE}.scd OUTPUT_FILE ${PAGE}
                COMMAND_ERROR_IS_FATAL ANY)
