//! A Dockerfile's steps as a shell script, for where no container engine runs.

/// `COPY .` takes from the folder that `$CONTEXT` names. Each step is a paragraph of its own.
pub fn as_script(dockerfile: &str) -> String {
    let mut script = String::new();
    let mut lines = dockerfile.lines();
    while let Some(line) = lines.next() {
        let mut line = line.to_owned();
        while line.ends_with('\\') {
            line.pop();
            line += lines.next().unwrap();
        }
        let step = match line.split_once(' ').unwrap_or((&line, "")) {
            ("" | "#" | "ARG" | "FROM", _) => continue,
            ("RUN", command) => {
                let command = command.trim_start_matches("--mount=type=secret,id=settings");
                format!("({command})")
            }
            ("ENV", settings) => format!("export {settings}"),
            ("WORKDIR", folder) => format!("mkdir -p {folder}; cd {folder}"),
            ("COPY", rest) => match rest.split_once(' ').unwrap() {
                (".", folder) => format!("cp -a \"$CONTEXT/.\" {folder}"),
                (heredoc, file) => {
                    let end = heredoc.trim_matches(['<', '\'']);
                    let body = Vec::from_iter(lines.by_ref().take_while(|line| *line != end));
                    format!("cat >{file} {heredoc}\n{}\n{end}", body.join("\n"))
                }
            },
            _ => panic!("unknown step: {line}"),
        };
        script += &format!("{step}\n\n");
    }
    script
}
