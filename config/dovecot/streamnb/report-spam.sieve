require ["vnd.dovecot.pipe", "copy"];

pipe :copy "report" ["spam"];
